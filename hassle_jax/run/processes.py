"""The processes that share a run through `jax.distributed`. Usually there is only one."""

import atexit
import json
import os
import socket
import time
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any, TypeVar

import jax

from envs_jax._config.errors import InputError

Answer = TypeVar("Answer")
_GROUPS = count()  # every process makes its `Processes` in the same order
LEFT = "hassle-jax/left/"
_peers = 0, 1  # this process's place among those that see the same GPUs, and their number


class Processes:
    """Trials are independent, so processes share no arrays: only their folder, and a few words."""

    def __init__(self, alone: bool = False) -> None:
        self.rank, self.size = 0, 1
        if not alone and jax.distributed.is_initialized():
            self.rank, self.size = jax.process_index(), jax.process_count()
            self._store = _store()
            self._name, self._meetings = f"hassle-jax/{next(_GROUPS)}", count()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def all(self, task: Callable[[], Answer], stopped: Callable[[], bool] = bool) -> list[Answer]:
        """Each process does the task, and gets all answers, as JSON. If one fails, all do.

        One that is `stopped` while it waits for the others halts them.
        """
        if self.size == 1:
            return [task()]
        try:
            answer = task()
        except BaseException as error:
            self.halt()
            self._meet({"problem": str(error) or repr(error), "input": type(error) is InputError})
            raise
        words = self._meet({"answer": answer}, stopped)
        for rank, word in enumerate(words):
            if "problem" in word:
                kind = InputError if word["input"] else OSError
                raise kind(f"In process {rank}: {word['problem']}")
        return [word["answer"] for word in words]

    def leader(self, task: Callable[[], Answer]) -> Answer:
        """Only the first process does the task, and all get its answer."""
        answers: list[Any] = self.all(task if self.leads else lambda: None)
        return answers[0]

    def halt(self) -> None:
        """Asks every process to save and stop."""
        if self.size > 1:
            self._store.key_value_set(f"{self._name}/halt/{self.rank}", "1", allow_overwrite=True)

    @property
    def halted(self) -> bool:
        return self.size > 1 and bool(self._store.key_value_dir_get(f"{self._name}/halt/"))

    def _meet(
        self, word: dict[str, Any], stopped: Callable[[], bool] = bool
    ) -> list[dict[str, Any]]:
        place = f"{self._name}/{next(self._meetings)}/"
        self._store.key_value_set(f"{place}{self.rank:08}", json.dumps(word))
        pause = 0.005
        while True:
            left = self._store.key_value_dir_get(LEFT)  # first: one may speak, and then leave
            if len(words := self._store.key_value_dir_get(place)) == self.size:
                return [json.loads(text) for _, text in sorted(words)]
            spoken = {int(key.rpartition("/")[2]) for key, _ in words}
            if silent := {int(rank) for _, rank in left} - spoken:
                raise OSError(f"Process {min(silent)} has ended early. Its own output says why.")
            if stopped():
                self.halt()
            time.sleep(pause := min(2 * pause, 0.2))


@cache
def _store() -> Any:
    """The coordinator's key-value store, in which this process will say when it ends.

    It has no public name. Unlike a collective, it involves no device, and does not time out while
    another process is still at work.
    """
    from jax._src.distributed import global_state

    rank = str(jax.process_index())
    atexit.register(lambda: (x := global_state.client) and x.key_value_set(LEFT + rank, rank))
    return global_state.client


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Joins the other processes. With no arguments, JAX finds them from SLURM, MPI or the TPU."""
    given = [x is not None for x in (coordinator, processes, process_id)]
    if any(given) and not all(given):
        raise InputError("--coordinator, --processes and --process-id go together. Give all three.")
    if coordinator is not None and not coordinator.rpartition(":")[2].isdigit():
        raise InputError(f"The coordinator {coordinator!r} has no port. Write HOST:PORT.")
    # No collective is used, so no port is opened for them.
    jax.config.update("jax_cpu_collectives_implementation", None)
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method="deactivate" if any(given) else None,
            coordinator_bind_address=coordinator,
        )
    except ValueError as error:
        raise InputError(
            f"Cannot join the other processes: {error} Outside SLURM, MPI or a TPU pod, give "
            "--coordinator, --processes and --process-id."
        ) from None
    global _peers
    everyone = Processes()
    views = everyone.all(_view)
    _peers = (
        views[: everyone.rank].count(views[everyone.rank]),
        views.count(views[everyone.rank]),
    )


def share_of(devices: tuple[Any, ...]) -> tuple[Any, ...]:
    """Processes that see the same GPUs deal them out, since each would fill their memory."""
    place, peers = _peers
    return devices[place % len(devices) :: peers] if devices[0].platform == "gpu" else devices


def _view() -> list[str | None]:
    """What decides which GPUs this process sees. SLURM's, by rank, are in JAX's setting."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES"), jax.config.read("jax_cuda_visible_devices")
    return [socket.gethostname(), *chosen]
