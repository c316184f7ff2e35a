"""Small compiled functions that run on the CPU, and that still work after a fork.

A forked process inherits JAX's state but not its threads, so its first call into JAX would hang.
After a fork, the functions therefore run in a new Python process. Unlike `multiprocessing`'s spawn,
this needs no `__main__` guard in the user's script, and also works from a daemon process.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import jax
import numpy as np

from envs_jax._xla.devices import host

_forks = 0  # how many forks separate this process from the one that imported the module


class Hosted:
    """Calls functions by index. Each must be picklable, and take one array of a fixed shape."""

    def __init__(self, *functions: Callable[[Any], Any]) -> None:
        self.functions = functions
        self._compiled = dict[int, Any]()
        self._helpers = dict[int, subprocess.Popen[bytes]]()  # keyed by their parent's `_forks`

    def call(self, number: int, argument: np.ndarray) -> np.ndarray:
        if _forks:
            return self._ask(number, argument)
        if number not in self._compiled:
            with jax.default_device(host()):
                function = jax.jit(self.functions[number])
                self._compiled[number] = function.lower(jax.device_put(argument, host())).compile()
        return np.asarray(self._compiled[number](argument))

    def close(self) -> None:
        if helper := self._helpers.pop(_forks, None):
            helper.kill()
            helper.communicate()

    def __reduce__(self) -> tuple[Any, ...]:
        return Hosted, self.functions

    def _ask(self, number: int, argument: np.ndarray) -> np.ndarray:
        if new := _forks not in self._helpers:
            self._helpers[_forks] = _start_helper()
        helper = self._helpers[_forks]
        assert helper.stdin
        assert helper.stdout
        try:
            if new:
                _send(self, helper.stdin)
            _send((number, argument), helper.stdin)
            return pickle.load(helper.stdout)
        except (EOFError, BrokenPipeError):
            raise RuntimeError("The process that runs JAX for this forked one has ended.") from None


def serve() -> None:
    """Answers calls on standard input until the parent process exits."""
    with suppress(EOFError, BrokenPipeError):
        hosted = pickle.load(sys.stdin.buffer)
        while True:
            _send(hosted.call(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


def _start_helper() -> subprocess.Popen[bytes]:
    program = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
    return subprocess.Popen(
        [sys.executable, "-c", program, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"JAX_PLATFORMS": "cpu"},
        start_new_session=True,  # so that Ctrl-C reaches only the parent
    )


def _send(message: Any, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)
