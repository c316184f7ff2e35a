"""A key-value store that processes share over TCP. JAX's coordinator has one, but it is private."""

import atexit
import json
import socket
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any, Self

from envs_jax._config.errors import InputError

JOIN_SECONDS = 300  # as long as JAX waits
GREETING_SECONDS = 5
MISMATCH = "Give every process the same --processes, and its own --process-id."
LEFT = "left"  # the topic under which a process is entered once its connection has closed


class Messages:
    """Each process has a copy of all messages. Process 0 passes them on between the others."""

    def __init__(self, rank: int, size: int, links: dict[int, socket.socket]) -> None:
        self.rank, self.size, self._links = rank, size, links
        self._topics: dict[str, dict[int, Any]] = {}
        self._lock = threading.Lock()
        for peer, link in links.items():
            link.settimeout(None)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._receive, args=(peer,), daemon=True).start()
        atexit.register(self._leave)

    @classmethod
    def serve(cls, server: socket.socket, size: int) -> Self:
        """Process 0 waits for all the others, and then stops listening."""
        links: dict[int, socket.socket] = {}
        with server, ExitStack() as on_failure:
            server.settimeout(JOIN_SECONDS)
            while len(links) < size - 1:
                try:
                    link = on_failure.enter_context(server.accept()[0])
                except TimeoutError:
                    raise OSError(f"Only {len(links) + 1} of {size} processes joined.") from None
                link.settimeout(GREETING_SECONDS)
                try:
                    with link.makefile("rb", buffering=0) as lines:
                        rank, their_size = map(int, lines.readline(64).split())
                except (OSError, ValueError):  # it is not one of ours
                    link.close()
                    continue
                if their_size != size or rank in links or not 0 < rank < size:
                    raise InputError(MISMATCH)
                links[rank] = link
            on_failure.pop_all()
        return cls(0, size, links)

    @classmethod
    def connect(cls, host: str, port: int, rank: int, size: int) -> Self:
        deadline = time.monotonic() + JOIN_SECONDS
        while True:
            try:
                link = socket.create_connection((host, port), JOIN_SECONDS)
                break
            except OSError as error:  # process 0 may not have started yet
                if time.monotonic() > deadline:
                    raise OSError(f"Cannot reach process 0 at {host}:{port}: {error}") from None
                time.sleep(0.1)
        link.sendall(f"{rank} {size}\n".encode())
        return cls(rank, size, {0: link})

    def post(self, topic: str, value: Any = None) -> None:
        self._spread(topic, self.rank, value)

    def read(self, topic: str) -> dict[int, Any]:
        """What has been posted so far, by rank."""
        with self._lock:
            return dict(self._topics.get(topic, {}))

    def _spread(self, topic: str, author: int, value: Any, source: int | None = None) -> None:
        line = json.dumps([topic, author, value]).encode() + b"\n"
        with self._lock:
            for peer in self._links.keys() - {source}:
                with suppress(OSError):  # `_receive` reports a closed connection
                    self._links[peer].sendall(line)
            self._topics.setdefault(topic, {})[author] = json.loads(line)[2]

    def _receive(self, peer: int) -> None:
        with suppress(OSError, ValueError), self._links[peer].makefile("rb") as lines:
            for line in lines:
                topic, author, value = json.loads(line)
                self._spread(topic, author, value, source=peer)
        self._spread(LEFT, peer, None, source=peer)

    def _leave(self) -> None:
        """Tells the others now, because JAX's own exit handler waits until they end too."""
        for link in self._links.values():
            with suppress(OSError):
                link.shutdown(socket.SHUT_WR)


def listen(host: str, port: int = 0) -> socket.socket:
    family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    return socket.create_server(address, family=family)
