"""Sharing out work among launched processes, with no disk in common and no step that all of them have to reach.

accelerate's gathering is collective, and would hang a script in which only some processes encode. So each piece of work
is claimed, and its result posted, in the launcher's key-value store. A process waits only for a piece that another is
working on.
"""

import os
import time
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from typing import Any

from torch import distributed

from hf_debias.errors import first_line, warn
from hf_debias.processes import world_place

LARGEST_RESULT = 4 << 20
"""In bytes. The store refuses a value of twice that."""

_MOST_BYTES_HELD = 1 << 30  # for processes that lag behind, or never come
_CONNECT_SECONDS = 30
_PATIENCE_SECONDS = 60.0
_POLL_SECONDS = 0.01


@dataclass
class Piece:
    """The piece of work at `index`. If it comes without a `result`, do the work and set that."""

    index: int
    result: bytes = b""


@dataclass
class Noticeboard:
    """A `torch.distributed.Store` that this many `processes` use."""

    store: Any
    processes: int
    _seen: Counter[str] = field(default_factory=Counter)

    def share(self, names: Sequence[str]) -> Generator[Piece, None, None]:
        """Yield each piece once, with another process's result or to be done here. Equal names mean equal work.

        Close the iterator if the work fails, so that nobody waits for it.
        """
        keys = [self._key(name) for name in names]
        awaited: list[int] = []
        slowest = 0.0
        for index, key in enumerate(keys):
            has_room = self._add("held", 0) < _MOST_BYTES_HELD
            if self._add(f"{key}/claims", int(has_room)) > has_room:
                awaited.append(index)
            else:
                piece, start = Piece(index), time.monotonic()
                try:
                    yield piece
                finally:
                    if has_room:
                        self._post(key, piece.result)
                    self._leave(key)
                slowest = max(slowest, time.monotonic() - start)
            for ready in [each for each in awaited if self._is_posted(keys[each])]:
                awaited.remove(ready)
                yield Piece(ready, self._take(keys[ready]))
        deadline = time.monotonic() + _PATIENCE_SECONDS + 2 * slowest
        for index in awaited:
            while not self._is_posted(keys[index]) and self.store is not None and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            yield Piece(index, self._take(keys[index]))

    def _key(self, name: str) -> str:
        self._seen[name] += 1  # the same work may come up again
        return f"{name}/{self._seen[name]}"

    def _post(self, key: str, result: bytes) -> None:
        self._ask("set", f"{key}/result", result)
        self._add(f"{key}/bytes", len(result))
        self._add("held", len(result))

    def _is_posted(self, key: str) -> bool:
        return bool(self._ask("check", [f"{key}/result"]))

    def _take(self, key: str) -> bytes:
        result = self._ask("get", f"{key}/result") if self._is_posted(key) else None
        self._leave(key)
        return result or b""

    def _leave(self, key: str) -> None:
        """The last process to be done with a piece clears it away."""
        if self._add(f"{key}/left", 1) == self.processes:
            self._add("held", -self._add(f"{key}/bytes", 0))
            for part in ("result", "bytes", "claims", "left"):
                self._ask("delete_key", f"{key}/{part}")

    def _add(self, key: str, amount: int) -> int:
        return self._ask("add", key, amount) or 0

    def _ask(self, method: str, *arguments: Any) -> Any:
        """None once the store is gone, as when its machine has finished. All that is left is then done here."""
        if self.store is not None:
            with suppress(distributed.DistError):
                return getattr(self.store, method)(*arguments)
            self.store = None
        return None


def noticeboard() -> Noticeboard | None:
    """The board of the processes that were launched with this one, if any."""
    rank, processes = world_place()
    host, port = os.environ.get("MASTER_ADDR"), os.environ.get("MASTER_PORT", "")
    if processes == 1 or not host or not port.isdecimal() or not distributed.is_available():
        return None
    return _connect(host, int(port), rank, processes, os.getpid())


@cache
def _connect(host: str, port: int, rank: int, processes: int, _process_id: int) -> Noticeboard | None:
    """A forked process needs its own connection. torchrun keeps the store; under other launchers the first does."""
    keeps_it = rank == 0 and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True"
    timeout = timedelta(seconds=_CONNECT_SECONDS)
    try:
        store = distributed.TCPStore(host, port, None, keeps_it, timeout, wait_for_workers=False, multi_tenant=True)
    except distributed.DistError as error:
        warn(f"This process encodes alone, since it cannot reach {host}:{port} ({first_line(error)}).")
        return None
    prefix = f"hf_debias/{os.environ.get('TORCHELASTIC_RESTART_COUNT', '0')}"
    return Noticeboard(distributed.PrefixStore(prefix, store), processes)
