"""The processes that share a run through `jax.distributed`. Usually there is only one."""

import json
import os
import socket
import time
from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.multihost_utils import live_devices
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from envs_jax._config.errors import InputError
from hassle_jax.run.messages import LEFT, Messages, listen

Answer = TypeVar("Answer")
_GROUPS = count()  # every process makes its `Processes` in the same order
_messages: Messages | None = None  # one connection serves all runs
_peers = 0, 1  # this process's place among those that see the same GPUs, and their number


class Processes:
    """Trials are independent, so processes share no arrays: only a folder and short messages."""

    def __init__(self, alone: bool = False) -> None:
        self.rank, self.size = 0, 1
        if not alone and (messages := _connected()):
            self.rank, self.size, self._messages = messages.rank, messages.size, messages
            self._name, self._meetings = next(_GROUPS), count()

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
            self._messages.post(f"{self._name}/halt")

    @property
    def halted(self) -> bool:
        """Whether a process has asked for a stop, or has ended."""
        return self.size > 1 and any(map(self._messages.read, (f"{self._name}/halt", LEFT)))

    def _meet(
        self, word: dict[str, Any], stopped: Callable[[], bool] = bool
    ) -> list[dict[str, Any]]:
        topic = f"{self._name}/{next(self._meetings)}"
        self._messages.post(topic, word)
        pause = 0.005
        while True:
            left = self._messages.read(LEFT).keys()  # first: one may answer, and then leave
            if len(words := self._messages.read(topic)) == self.size:
                return [words[rank] for rank in range(self.size)]
            if lost := left - words.keys() or left & {0}:  # without process 0, no more can arrive
                raise OSError(f"Process {min(lost)} has ended early. Its own output says why.")
            if stopped():
                self.halt()
            time.sleep(pause := min(2 * pause, 0.2))


def _connected() -> Messages | None:
    """Connects the processes that JAX has joined, on first use."""
    global _messages
    if _messages is None and jax.distributed.is_initialized() and jax.process_count() > 1:
        rank, size = jax.process_index(), jax.process_count()
        if rank == 0:
            server = listen(socket.gethostname())
            _broadcast(server.getsockname()[:2])
            _messages = Messages.serve(server, size)
        else:
            host, port = _broadcast(None)
            _messages = Messages.connect(host, port, rank, size)
    return _messages


def _broadcast(address: Any) -> Any:
    """Gives process 0's address to all. It is the only collective, and claims no GPU's memory."""
    try:
        devices = jax.devices("cpu")
    except RuntimeError:  # JAX_PLATFORMS leaves the CPU out
        devices = jax.devices()
    with live_devices(devices):
        pass  # unlike a collective, this waits for a late process for as long as it takes
    mesh = Mesh(sorted(devices, key=lambda device: device.process_index), "all")
    text = np.frombuffer(json.dumps(address).ljust(128).encode(), np.uint8)
    each, whole = (NamedSharding(mesh, PartitionSpec(axis)) for axis in ("all", None))
    rows = jax.make_array_from_callback((mesh.size, len(text)), each, lambda _: text[None])
    gathered = jax.jit(lambda x: x, out_shardings=whole)(rows)
    return json.loads(np.asarray(gathered)[0].tobytes())


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Joins the other processes. With no arguments, JAX finds them from SLURM, MPI or the TPU."""
    given = [x is not None for x in (coordinator, processes, process_id)]
    if any(given) and not all(given):
        raise InputError("--coordinator, --processes and --process-id go together. Give all three.")
    if coordinator is not None and processes is not None and process_id is not None:
        _connect_at(coordinator, process_id, processes)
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


def _connect_at(coordinator: str, rank: int, size: int) -> None:
    """Uses the coordinator's address before JAX does, so that no other port is ever opened."""
    global _messages
    host, _, port = coordinator.rpartition(":")
    if not port.isdigit() or not 0 < int(port) < 2**16:
        raise InputError(f"The coordinator {coordinator!r} has no port. Write HOST:PORT.")
    if not 0 <= rank < size:
        raise InputError(f"--process-id {rank} should be from 0 to less than --processes {size}.")
    address = host.strip("[]"), int(port)
    _messages = (
        Messages.connect(*address, rank, size) if rank else Messages.serve(listen(*address), size)
    )
    Processes().all(lambda: None)  # after this, the port is free again
    jax.config.update("jax_cpu_collectives_implementation", None)


def share_of(devices: tuple[Any, ...]) -> tuple[Any, ...]:
    """Processes that see the same GPUs deal them out, since each would fill their memory."""
    place, peers = _peers
    return devices[place % len(devices) :: peers] if devices[0].platform == "gpu" else devices


def _view() -> list[str | None]:
    """What decides which GPUs this process sees. SLURM's, by rank, are in JAX's setting."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES"), jax.config.read("jax_cuda_visible_devices")
    return [socket.gethostname(), *chosen]
