"""HASSLE (Bakker and Schmidhuber, 2004). Section and equation numbers are that paper's."""
