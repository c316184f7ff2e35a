"""Hierarchical reinforcement learning in JAX."""

import lazy_loader

__version__ = "0.1.0"

# Each name in `__init__.pyi` is imported on first use, so `hassle-jax --help` need not load JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
