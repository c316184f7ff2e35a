"""The device for small jobs, which are quicker on a CPU and must not claim an accelerator."""

from typing import Any

import jax


def host() -> Any:
    """The CPU, or the default device if `JAX_PLATFORMS` leaves the CPU out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]
