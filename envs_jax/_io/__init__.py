"""Reading text and tables as people save them."""
