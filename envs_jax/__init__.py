"""Pure-functional worlds for JAX, with their file readers and exact solutions."""
