"""Where and how seeds run: the devices, the cores and the schedule."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import jax

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up
from hassle_jax.common.progress import say
from hassle_jax.run.processes import share_of


class Placement(NamedTuple):
    schedule: str
    devices: tuple[Any, ...]
    cores: int  # threads that call compiled code
    wave: int | None  # the most trials in one lockstep call, if the user says

    @staticmethod
    def choose(
        device: str = "auto",
        schedule: str = "auto",
        cores: int | None = None,
        wave: int | None = None,
    ) -> "Placement":
        for name, count in ("cores", cores), ("wave", wave):
            if count is not None and count < 1:
                raise InputError(f"{name} = {count}: it should be at least 1.")
        devices = _find(device)
        on_cpu = devices[0].platform == "cpu"
        names = {"auto": "nested" if on_cpu else "lockstep"}
        names |= {"nested": "nested", "lockstep": "lockstep"}
        if look_up("schedule", schedule, names) == "lockstep":
            if cores is not None:
                _note("--cores has no effect: it is for the nested schedule, and this is lockstep.")
            return Placement("lockstep", devices, 1, wave)
        if wave is not None:
            _note("--wave has no effect: it is for the lockstep schedule, and this is nested.")
        if not on_cpu and device != "auto":
            raise InputError(f"The nested schedule runs on a CPU only, not on {device!r}.")
        # CPU devices are names for the same cores, and threads reach them all through one.
        cpu = (devices if on_cpu else _find("cpu"))[:1]
        return Placement("nested", cpu, cores or usable_cores(), None)

    def as_default(self) -> AbstractContextManager[Any]:
        """Keeps this thread's small jobs here too. One on a GPU would claim most of its memory."""
        is_default = jax.default_device.value is None and self.devices[0] == jax.local_devices()[0]
        return nullcontext() if is_default else jax.default_device(self.devices[0])


@cache
def _note(text: str) -> None:
    """No error, as one command should serve a laptop and a GPU, and no result depends on it."""
    say(text)


def _find(name: str) -> tuple[Any, ...]:
    """The local devices for "auto", a kind such as "gpu", or one device such as "gpu:1"."""
    if name == "auto":
        if jax.default_device.value is None:
            return share_of(tuple(jax.local_devices()))
        return (jax.device_put(0).device,)
    kind, colon, index = name.lower().partition(":")
    look_up("device", kind, dict.fromkeys(["auto", "cpu", "gpu", "tpu"]))
    try:
        devices = tuple(jax.local_devices(backend=kind))
    except RuntimeError:
        raise InputError(
            f"JAX finds no {kind} here. "
            + (
                f"JAX_PLATFORMS is {named}, so add that device to it."
                if (named := jax.config.values["jax_platforms"]) and kind == "cpu"
                else "Install its build for that device, or leave --device out."
            )
        ) from None
    numbered = {f"{kind}:{i}": (device,) for i, device in enumerate(devices)}
    return look_up("device", f"{kind}:{index}", numbered) if colon else share_of(devices)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
