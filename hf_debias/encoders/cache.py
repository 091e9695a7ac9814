"""Embeddings on disk, so that each text is encoded once, and by one process."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor

from hf_debias.data.images import open_image
from hf_debias.encoders.disk_rows import DiskRows
from hf_debias.encoders.noticeboard import LARGEST_RESULT, Noticeboard, noticeboard
from hf_debias.encoders.runner import Outputs
from hf_debias.encoders.store import Store, cache_folder
from hf_debias.terminal import progress_bar

Vectors = NDArray[np.float32]
Encode = Callable[[list[int]], Iterable[tuple[list[int], Vectors]]]
"""Takes row indices, and yields batches of them with their embeddings."""
Run = Callable[[Sequence[Any], dict[int, str]], Outputs]
"""Takes texts or images, and adds to the dict by row why one cannot be read."""

_Indices = NDArray[np.int64]
_DIGEST = np.dtype("V16")
_BLOCK_ROWS = 8192
_PIECES_PER_PROCESS = 4  # so that a quick machine can take more than a slow one
_FEWEST_PIECE_ROWS = 16


def fingerprint(modules: Iterable[torch.nn.Module], settings: Any) -> str:
    """Identify an encoder by its weights and settings, so that no revision or edit can get stale embeddings."""
    return fingerprint_of_json(modules, settings_json(settings))


def effective(config: dict[str, Any]) -> dict[str, Any]:
    """A model's or processor's settings, without those that have no bearing on its output."""
    idle = ("_name_or_path", "architectures", "dtype", "processor_class", "transformers_version")
    return {key: value for key, value in config.items() if key not in idle}


def settings_json(settings: Any) -> str:
    """The form in which settings count towards a fingerprint."""
    return json.dumps(settings, sort_keys=True, default=str)


def fingerprint_of_json(modules: Iterable[torch.nn.Module], settings: str) -> str:
    """`fingerprint`, for settings that went through `settings_json` before."""
    digest = xxhash.xxh3_128(settings.encode())
    for module in modules:
        for name, tensor in sorted(module.state_dict().items()):
            digest.update(f"{name}{tensor.dtype}".encode())
            digest.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def cached_embeddings(encoder_id: str, keys: Sequence[bytes], width: int, encode: Encode) -> Vectors:
    """One embedding per key, [n, width]. `encode` is called at most once, with the indices of the keys that are new."""
    embeddings = torch.empty(len(keys), width, dtype=torch.float32)
    with closing(_Filling(embeddings, encoder_id, keys)) as filling:
        for _ in filling.encode(filling.new_rows(), encode):
            pass
        filling.finish()
    return embeddings.numpy()


def fill_embeddings(
    out: Tensor | DiskRows,
    encoder_id: str,
    keys: Iterable[bytes],
    encode: Encode,
    *,
    description: str | None = None,
    unit: str = "text",
) -> list[int]:
    """Write one embedding per key to `out`, from the cache or from `encode`. Return the rows that got none.

    A `description` turns the progress bar on. Launched processes that have the same encoder and keys split the work,
    and each caches all of the results.
    """
    with closing(_Filling(out, encoder_id, keys)) as filling:
        new, board = filling.new_rows(), noticeboard()
        steps = filling.encode_with_others(board, encode) if board else filling.encode_alone(new, encode)
        with progress_bar(description or "", len(new), unit=unit, show=bool(description and len(new))) as bar:
            for count in steps:
                bar.update(count)
        filling.finish()
    return np.flatnonzero(~filling.filled).tolist()


def fill_outputs(
    out: Tensor | DiskRows, model_id: str, inputs: Sequence[Any], run: Run, unit: str, description: str | None
) -> dict[int, str]:
    """Write a model's vector for each "text" or "image" to `out`, from the cache or from `run`.

    Return by row why an input could not be read. Such a row is NaN: one broken file does not cost the whole run.
    """
    problems: dict[int, str] = {}

    def encode(rows: list[int]) -> Iterator[tuple[list[int], Vectors]]:
        found: dict[int, str] = {}
        for batch, vectors in run([inputs[row] for row in rows], found):
            yield [rows[index] for index in batch], vectors.numpy()
        problems.update({rows[index]: reason for index, reason in found.items()})

    keys = map(image_key if unit == "image" else text_key, inputs)
    unfilled = fill_embeddings(out, model_id, keys, encode, description=description, unit=unit)
    if copies := [row for row in unfilled if row not in problems]:  # of a broken input; each has a reason of its own
        for rows, vectors in encode(copies):
            out[rows] = torch.from_numpy(vectors)
    out[list(problems)] = torch.nan
    return dict(sorted(problems.items()))


def text_key(row: Sequence[str]) -> bytes:
    """Identify a text or a pair."""
    return json.dumps(row).encode()


def image_key(source: Any) -> bytes:
    """Identify an image by its content, so that a moved file is found again and an edited one is not.

    All sources that hold nothing to read share the empty key, which is never stored.
    """
    try:
        if isinstance(source, Path):
            with source.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
        if not isinstance(source, bytes):
            image = open_image(source)
            source = str(image.size).encode() + image.tobytes()
    except (OSError, ValueError):
        return b""
    return hashlib.sha256(source).digest()


class _Filling:
    """One matrix on its way to being full. Each batch is stored as it comes, so an interrupted run loses none."""

    def __init__(self, out: Tensor | DiskRows, encoder_id: str, keys: Iterable[bytes]) -> None:
        folder = cache_folder()
        self.out, self.encoder_id = out, encoder_id
        self.store = Store(folder and folder / f"{encoder_id}.sqlite")
        self.digests = np.fromiter(map(xxhash.xxh3_128_digest, keys), _DIGEST, len(out))
        self.filled = np.zeros(len(out), dtype=bool)
        self.copies = self.originals = np.empty(0, dtype=np.int64)

    def new_rows(self) -> _Indices:
        """Read what the cache holds, and return the first row of each key that it lacks."""
        return self._without_repeats(self._read(np.arange(len(self.out))))

    def encode(self, rows: _Indices, encode: Encode) -> Iterator[int]:
        """Encode and store rows, yielding the size of each finished batch."""
        left = len(rows)
        for batch, vectors in encode(rows.tolist()) if left else ():
            self._write(np.asarray(batch), vectors)
            self._keep(np.asarray(batch), vectors)
            left -= len(batch)
            yield len(batch)
        yield left  # rows that `encode` passed over, such as unreadable images

    def encode_alone(self, rows: _Indices, encode: Encode) -> Iterator[int]:
        """Like `encode`, but with an eye on what other runs store meanwhile."""
        for block in _blocks(rows):
            yield from self._read_or_encode(block, encode)

    def encode_with_others(self, board: Noticeboard, encode: Encode) -> Iterator[int]:
        """Fill the pieces that no other process has taken, and copy the rest, yielding counts of new rows.

        Cached rows are in the pieces too, since each machine may have cached other ones.
        """
        blocks = self._pieces(self._without_repeats(np.arange(len(self.out))), board.processes)
        names = [self.encoder_id + xxhash.xxh3_128_hexdigest(self.digests[block].tobytes()) for block in blocks]
        with closing(board.share(names)) as pieces:
            for piece in pieces:
                block = blocks[piece.index]
                if piece.result:
                    yield self._unpack(block, piece.result)
                # A row that the other could not read is tried here too, so that each process learns why.
                yield from self._read_or_encode(block[~self.filled[block]], encode)
                piece.result = piece.result or self._pack(block)

    def finish(self) -> None:
        """Fill the rows that repeat a new key, and give a replaced file what its forerunner held."""
        for copies, originals in zip(_blocks(self.copies), _blocks(self.originals), strict=True):
            self.out[torch.from_numpy(copies)] = self.out[torch.from_numpy(originals)]
        self.filled[self.copies] = self.filled[self.originals]
        if self.store.replaced:
            for block in _blocks(np.flatnonzero(self.filled)):
                self._keep(block, self.out[torch.from_numpy(block)].numpy())

    def close(self) -> None:
        self.store.close()

    def _without_repeats(self, rows: _Indices) -> _Indices:
        """The first of these rows for each key. `finish` fills the others."""
        _, first, inverse = np.unique(self.digests[rows], return_index=True, return_inverse=True)
        originals = rows[first[inverse]]
        repeated = originals != rows
        self.copies, self.originals = rows[repeated], originals[repeated]
        return rows[~repeated]

    def _pieces(self, rows: _Indices, processes: int) -> list[_Indices]:
        most_rows = min(_BLOCK_ROWS, LARGEST_RESULT // (4 * self.out.shape[1] + 1))
        count = processes * max(_PIECES_PER_PROCESS, math.ceil(len(rows) / most_rows / processes))
        return np.array_split(rows, max(1, min(count, len(rows) // _FEWEST_PIECE_ROWS))) if len(rows) else []

    def _pack(self, rows: _Indices) -> bytes:
        """The embeddings of the filled rows, and then a byte per row that says which those are."""
        filled = self.filled[rows]
        return self.out[torch.from_numpy(rows[filled])].numpy().tobytes() + filled.tobytes()

    def _unpack(self, rows: _Indices, packed: bytes) -> int:
        """Take over another process's rows, even cached ones, so that all agree to the bit. Count the new ones."""
        vectors = np.frombuffer(bytearray(packed[: -len(rows)]), np.float32).reshape(-1, self.out.shape[1])
        rows = rows[np.frombuffer(packed[-len(rows) :], bool)]
        new = rows[~self.filled[rows]]
        lacking = np.isin(rows, self._read(new))  # a shared cache has them by now
        self._write(rows, vectors)
        self._keep(rows[lacking], vectors[lacking])
        return len(new)

    def _read_or_encode(self, rows: _Indices, encode: Encode) -> Iterator[int]:
        missing = self._read(rows)  # another run may have got there first
        yield len(rows) - len(missing)
        yield from self.encode(missing, encode)

    def _read(self, rows: _Indices) -> _Indices:
        """Fill the rows that the cache holds, and return the others."""
        width = self.out.shape[1]
        for block in _blocks(rows):
            keys = self.digests[block].tolist()
            found = self.store.get(keys)
            if hits := [at for at, key in enumerate(keys) if len(found.get(key, b"")) == 4 * width]:
                values = bytearray().join([found[keys[at]] for at in hits])
                self._write(block[hits], np.frombuffer(values, dtype=np.float32).reshape(-1, width))
        return rows[~self.filled[rows]]

    def _write(self, rows: _Indices, vectors: Vectors) -> None:
        self.out[torch.from_numpy(rows)] = torch.from_numpy(vectors)
        self.filled[rows] = True

    def _keep(self, rows: _Indices, vectors: Vectors) -> None:
        self.store.put(self.digests[rows].tolist(), [vector.tobytes() for vector in vectors])


def _blocks(rows: _Indices) -> Iterator[_Indices]:
    return (rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS))
