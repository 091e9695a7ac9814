"""A matrix that is too large to keep in memory."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hf_debias.encoders.store import VARIABLE, cache_folder
from hf_debias.errors import InputError

_MOST_BYTES_IN_MEMORY = 256 << 20
_FLOAT_BYTES = 4


class DiskRows:
    """A float32 matrix [n, d] of zeros in a nameless file, which goes with this object or its process.

    Index it with a slice or with row numbers. It reads and writes without mapping the file, since mapped pages would
    count as the process's memory.
    """

    def __init__(self, n: int, d: int) -> None:
        self.shape = (n, d)
        self._row_bytes = d * _FLOAT_BYTES
        self._folder = folder_with_room(n * self._row_bytes)
        self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.truncate(n * self._row_bytes)
        self._position_lock = threading.Lock()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Tensor:
        rows = self._row_numbers(index)
        block = np.empty((len(rows), self.shape[1]), dtype=np.float32)
        self._transfer(self._file.readinto, rows, block)
        return torch.from_numpy(block)

    def __setitem__(self, index: Any, values: Any) -> None:
        rows = self._row_numbers(index)
        values = torch.as_tensor(values).detach().to("cpu", torch.float32)
        try:
            self._transfer(self._file.write, rows, values.expand(len(rows), self.shape[1]).contiguous().numpy())
        except OSError as error:
            raise OSError(f"Cannot keep embeddings in {self._folder} ({error}). Free space, and run again.") from error

    def _row_numbers(self, index: Any) -> NDArray[np.int64]:
        if isinstance(index, slice):
            return np.arange(*index.indices(len(self)))
        rows = np.asarray(index)
        if rows.ndim != 1 or (rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(self))):
            raise IndexError(f"Give a slice, or a list of row numbers from 0 to {len(self) - 1}.")
        return rows.astype(np.int64)

    def _transfer(self, move: Any, rows: NDArray[np.int64], block: NDArray[np.float32]) -> None:
        data = block.reshape(-1).view(np.uint8).data
        with self._position_lock:
            for start, stop, first_row in _runs(rows):
                self._file.seek(first_row * self._row_bytes)
                part = data[start * self._row_bytes : stop * self._row_bytes]
                while part:  # the system may move less than it was asked to
                    part = part[move(part) :]


def rows_for(n: int, d: int) -> Tensor | DiskRows:
    """Room for a matrix [n, d]: in memory if it is small."""
    small = n * d * _FLOAT_BYTES <= _MOST_BYTES_IN_MEMORY
    return torch.empty(n, d, dtype=torch.float32) if small else DiskRows(n, d)


def _runs(rows: NDArray[np.int64]) -> Iterator[tuple[int, int, int]]:
    """Stretches of consecutive row numbers: where each starts and stops in `rows`, and its first row."""
    starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
    for (start, stop), first_row in zip(pairwise([*starts.tolist(), len(rows)]), rows[starts].tolist(), strict=True):
        yield start, stop, first_row


def folder_with_room(size: int) -> Path:
    """A writable folder for nameless files of `size` bytes."""
    # The usual temporary folder comes last, since many systems keep it in memory.
    for folder in filter(None, [cache_folder(), Path("/var/tmp"), Path(tempfile.gettempdir())]):
        with suppress(OSError):
            if folder == cache_folder():
                folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            if shutil.disk_usage(folder).free > size:
                return folder
    raise InputError(
        f"These embeddings need {size / 1e9:,.1f} GB of disk while the command runs. "
        f"Free some space, or set {VARIABLE} to a folder on a larger disk."
    )
