"""Lets a run save its work before Ctrl-C or SIGTERM takes effect."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Collects these signals in a list, and hands the first to its usual handler at the end."""
    received: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM] * (
        threading.current_thread() is threading.main_thread()
    )
    usual = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in numbers
        if signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if received[:1] == [signal.SIGTERM] and usual[signal.SIGTERM] == signal.SIG_DFL:
        sys.exit(128 + signal.SIGTERM)  # dying at once would leave other processes waiting
    if received:
        signal.raise_signal(received[0])
