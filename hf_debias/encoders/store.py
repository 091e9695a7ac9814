"""The cache's folder, and each model's file in it. Nothing here imports torch."""

import os
import re
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import xxhash
from platformdirs import user_cache_path

from hf_debias.data.paths import user_path
from hf_debias.errors import warn

VARIABLE = "HF_DEBIAS_CACHE"
_OFF = ("off", "0", "false", "no", "none")
_OUR_FILE = re.compile(r"[0-9a-f]{32}\.sqlite(-journal)?")
_KEYS_PER_QUERY = 512
_LOCK_SECONDS = 60
# The key is read from the row, in case a damaged index points at another's. The casts keep cells from being decoded.
_SELECT = """
    SELECT CAST(key AS BLOB), CAST(vector AS BLOB), CAST(checksum AS BLOB) FROM embeddings
    WHERE rowid IN (SELECT rowid FROM embeddings WHERE key IN ({}))
"""
# Our statements are fixed, so a plain error or a broken constraint is the file's fault too.
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)
_MAY_PASS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def cache_folder() -> Path | None:
    """`HF_DEBIAS_CACHE`, or the user's cache folder. None if the cache is turned off."""
    setting = os.environ.get(VARIABLE, "")
    if setting.lower() in _OFF:
        return None
    return user_path(setting or user_cache_path("hf_debias"))


def cache_files(folder: Path) -> list[Path]:
    """The files that we made in a folder, which may hold the user's own too."""
    if not folder.is_dir():
        return []
    return sorted(path for path in folder.iterdir() if _OUR_FILE.fullmatch(path.name) and path.is_file())


class Store:
    """Checksummed values by key, in SQLite. A damaged file is replaced; after other faults, work goes on without it.

    With no path, it holds nothing.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.replaced = False
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._failed: set[str] = set()
        self._warned = False

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The sound values of those keys that it holds."""
        found = {}

        def read(connection: sqlite3.Connection) -> None:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                part = keys[start : start + _KEYS_PER_QUERY]
                query = _SELECT.format(",".join("?" * len(part)))
                for key, value, checksum in connection.execute(query, part).fetchall():
                    if value is not None and xxhash.xxh3_64_digest(value) == checksum:
                        found[key] = value

        self._attempt(read)
        return found

    def put(self, keys: Sequence[bytes], values: Sequence[bytes]) -> None:
        """Store values, all or none of them."""
        rows = [(key, value, xxhash.xxh3_64_digest(value)) for key, value in zip(keys, values, strict=True)]

        def write(connection: sqlite3.Connection) -> None:
            with connection:
                connection.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)

        self._attempt(write)

    def close(self) -> None:
        """Let go of the file."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _attempt(self, action: Callable[[sqlite3.Connection], Any], *, again: bool = True) -> None:
        if self.path is None or action.__name__ in self._failed:
            return
        try:
            action(self._connection or self._connect(self.path))
        except (OSError, UnicodeDecodeError, sqlite3.Error) as error:
            self.close()
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            damaged = code in _DAMAGED or isinstance(error, UnicodeDecodeError)  # from quoting a garbled schema
            if again and self._start_afresh(self.path, damaged=damaged):
                self._attempt(action, again=False)
                return
            if code not in _MAY_PASS:
                self._failed.add(action.__name__)  # a cache that cannot be written can still be read
            if not self._warned:
                self._warned = True
                warn(
                    f"Going on without the embedding cache, since {self.path} failed ({error}). "
                    f"Free some space, or set {VARIABLE} to a writable folder or to 'off'."
                )

    def _connect(self, path: Path) -> sqlite3.Connection:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._connection = sqlite3.connect(path, timeout=_LOCK_SECONDS)
        self._inode = _inode(path)
        self._connection.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector, checksum)")
        return self._connection

    def _start_afresh(self, path: Path, *, damaged: bool) -> bool:
        """Whether a new file is worth a try. Another run may have replaced or cleared the one that we had open."""
        if self._inode is not None and _inode(path) != self._inode:
            self.replaced = True
            return True
        if not damaged:
            return False
        try:
            for file in (path, path.with_name(f"{path.name}-journal")):
                file.unlink(missing_ok=True)
        except OSError:
            return False
        warn(f"{path} was damaged, so its embeddings are computed again.")
        self.replaced = True
        return True


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None
