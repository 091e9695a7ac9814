"""Compressed tables, and archives of one table. pyarrow has the codecs for which fsspec needs further packages."""

import lzma
import tarfile
import tempfile
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from hf_debias.data.chunks import check_growth, refusing_damage
from hf_debias.data.images import is_image
from hf_debias.data.paths import is_visible, open_bytes
from hf_debias.errors import InputError, listing
from hf_debias.limits import ARCHIVE_GROWTH

_CODECS = {".gz": "gzip", ".tgz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
PACKED = (*_CODECS, ".xz", ".zip", ".tar")
_BLOCK = 1 << 20


def format_of(path: PurePath) -> str:
    """The ending that tells a file's format, such as `.csv` for `a.CSV.gz`."""
    return PurePath(path.stem if path.suffix.lower() in PACKED else path).suffix.lower()


@contextmanager
def unpacked(path: Path, formats: Collection[str]) -> Iterator[tuple[BinaryIO, str]]:
    """The file and its ending. A packed one is unpacked to a temporary file, since every reader needs to seek."""
    with ExitStack() as stack:
        file, name = stack.enter_context(open_bytes(path)), PurePath(path)
        while name.suffix.lower() in PACKED:
            with refusing_damage(f"{path} cannot be unpacked", "Unpack it, and name the table inside."):
                packed, name = _open_packed(path, file, name, formats)
                file = stack.enter_context(tempfile.TemporaryFile())
                with packed:
                    while file.write(packed.read(_BLOCK)):
                        check_growth(str(path), path.stat().st_size, file.tell(), ARCHIVE_GROWTH)
                file.seek(0)
        yield file, name.suffix.lower()


def _open_packed(path: Path, file: BinaryIO, name: PurePath, formats: Collection[str]) -> tuple[Any, PurePath]:
    """What is inside one layer of packing, and its name. Without an ending, as pandas may leave it, it is CSV."""
    import pyarrow as pa

    suffix = name.suffix.lower()
    inner = PurePath(name.stem + ".tar" * (suffix == ".tgz"))
    inner = inner.with_suffix(inner.suffix or ".csv")
    if suffix not in (".zip", ".tar"):
        return lzma.LZMAFile(file) if suffix == ".xz" else pa.CompressedInputStream(file, _CODECS[suffix]), inner
    archive: Any = zipfile.ZipFile(file) if suffix == ".zip" else tarfile.TarFile(fileobj=file)
    members, extract = (
        (archive.namelist(), archive.open) if suffix == ".zip" else (archive.getnames(), archive.extractfile)
    )
    if members in ([path.name], [path.stem]):  # how pandas names it
        return extract(members[0]), inner
    member = _only_table(path, members, formats)
    return extract(member), PurePath(member)


def _only_table(path: Path, members: Sequence[str], formats: Collection[str]) -> str:
    members = [member for member in members if all(map(is_visible, PurePath(member).parts))]
    tables = [member for member in members if PurePath(member).suffix.lower() in formats]
    tables = [table for table in tables if not table.lower().endswith(".txt")] or tables  # such as README.txt
    if len(tables) != 1 or any(is_image(PurePath(member)) for member in members):
        raise InputError(f"{path} holds {listing(members)}, not just one table. Unpack it, and name a file or folder.")
    return tables[0]
