"""The style of figures, learning curves and maps."""
