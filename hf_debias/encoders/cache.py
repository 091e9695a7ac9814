"""Embeddings on disk, so that each text is encoded once."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from platformdirs import user_cache_path

from hf_debias.errors import warn

Vectors = NDArray[np.float32]


def cache_folder() -> Path:
    """`HF_DEBIAS_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("HF_DEBIAS_CACHE") or user_cache_path("hf_debias")).expanduser()


def fingerprint(modules: Iterable[torch.nn.Module], settings: Any) -> str:
    """Identify an encoder by its weights and settings, so that no revision or edit can get stale embeddings."""
    digest = xxhash.xxh3_128(json.dumps(settings, sort_keys=True, default=str).encode())
    for module in modules:
        for name, tensor in sorted(module.state_dict().items()):
            digest.update(f"{name}{tensor.dtype}".encode())
            digest.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def cached_embeddings(
    encoder_id: str,
    keys: Sequence[bytes],
    width: int,
    encode: Callable[[list[int]], Iterable[tuple[list[int], Vectors]]],
) -> Vectors:
    """One embedding per key, [n, width].

    `encode` gets the indices of the keys that are new, and yields batches of those indices with their embeddings. Each
    batch is stored as it comes, so an interrupted run loses none.
    """
    digests = [xxhash.xxh3_128_digest(key) for key in keys]
    first: dict[bytes, int] = {}
    for index, digest in enumerate(digests):
        first.setdefault(digest, index)
    embeddings = np.empty((len(keys), width), dtype=np.float32)
    with closing(_Store(cache_folder() / f"{encoder_id}.sqlite")) as store:
        missing = []
        for digest, index in first.items():
            if (vector := store.get(digest)) is None:
                missing.append(index)
            else:
                embeddings[index] = vector
        for indices, vectors in encode(missing) if missing else ():
            embeddings[indices] = vectors
            store.put([digests[index] for index in indices], embeddings[indices])
    for index, digest in enumerate(digests):
        if first[digest] != index:
            embeddings[index] = embeddings[first[digest]]
    return embeddings


class _Store:
    """One encoder's SQLite file. If it fails, the work goes on without it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection: sqlite3.Connection | None = None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self.connection = sqlite3.connect(path, timeout=60)
            self.connection.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector, checksum)")
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def get(self, key: bytes) -> Vectors | None:
        if self.connection is None:
            return None
        try:
            row = self.connection.execute("SELECT vector, checksum FROM embeddings WHERE key = ?", (key,)).fetchone()
        except sqlite3.Error as error:
            self._give_up(error)
            return None
        if row is None or not isinstance(row[0], bytes) or xxhash.xxh3_64_digest(row[0]) != row[1]:
            return None
        return np.frombuffer(row[0], dtype=np.float32)

    def put(self, keys: list[bytes], vectors: Vectors) -> None:
        if self.connection is None:
            return
        blobs = [vector.tobytes() for vector in vectors]
        rows = [(key, blob, xxhash.xxh3_64_digest(blob)) for key, blob in zip(keys, blobs, strict=True)]
        try:
            with self.connection:
                self.connection.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)
        except sqlite3.Error as error:
            self._give_up(error)

    def close(self) -> None:
        if self.connection is not None:
            self.connection.close()
            self.connection = None

    def _give_up(self, error: Exception) -> None:
        self.close()
        warn(
            f"Going on without the embedding cache, since {self.path} failed ({error}). "
            "Delete that file, or set HF_DEBIAS_CACHE to a writable folder."
        )
