"""Ctrl-C and SIGTERM: they act at once, except that a run first saves its work."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

ECHO_SECONDS = 0.1  # `timeout` and the like pass on a signal that we have also had ourselves


def quit_on_interrupt() -> None:
    """For the command line, where `KeyboardInterrupt` is not dependable.

    JAX's callback in the garbage collector swallows it, it can crash the import of an extension,
    and it waits for as long as the main thread is inside compiled code.
    """
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return  # as in a shell's background job
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    signal.signal(signal.SIGINT, _quit)

    def watch() -> None:
        while numbers := reader.recv(64):
            if signal.SIGINT in numbers and signal.getsignal(signal.SIGINT) is _quit:
                _quit(signal.SIGINT, None)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Collects a signal in a list, and acts on it at the end. A second one acts at once."""
    received: list[int] = []
    first = 0.0

    def collect(number: int, frame: Any) -> None:
        nonlocal first
        if not received:
            received.append(number)
            first = time.monotonic()
            if number == signal.SIGINT:
                with suppress(OSError):  # Ctrl-C also ends a `tee` that we write to
                    os.write(
                        2, b"\nSaving. A second Ctrl-C stops at once, with the last checkpoint.\n"
                    )
        elif time.monotonic() > first + ECHO_SECONDS:
            signal.signal(number, usual[number])
            signal.raise_signal(number)

    in_main = threading.current_thread() is threading.main_thread()
    numbers: list[int] = [signal.SIGINT, signal.SIGTERM] * in_main
    usual = {n: x for n in numbers if (x := signal.getsignal(n)) not in (signal.SIG_IGN, None)}
    try:
        for number in usual:
            signal.signal(number, collect)
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    for number in received:
        if usual[number] in (signal.SIG_DFL, _quit):
            sys.exit(128 + number)  # dying at once would leave other processes waiting
        signal.raise_signal(number)


def _quit(number: int, frame: Any) -> None:
    """Nothing is lost, as every write is a rename."""
    os._exit(128 + number)
