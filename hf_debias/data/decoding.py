"""Bytes to text, for the encodings that editors and spreadsheets save."""

import codecs
from pathlib import Path

from hf_debias.errors import InputError, warn

_REPLACEMENT = "\ufffd"


def read_text(path: Path) -> str:
    """Read UTF-8, UTF-16 or Windows-1252, with every line end as a line feed.

    Detection libraries take UTF-8 with a few broken bytes for a legacy encoding, and then misread every accent. Here
    a file is UTF-8 unless most of its non-ASCII characters are broken.
    """
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = raw.decode("utf-16", errors="replace")
    elif b"\0" in raw[:200]:
        raise InputError(f"{path} is not a text file, or is UTF-16 without a byte order mark. Save it as UTF-8.")
    else:
        text = _decode_eight_bit(raw, path)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode_eight_bit(raw: bytes, path: Path) -> str:
    text = raw.decode("utf-8-sig", errors="replace")
    broken = text.count(_REPLACEMENT) - raw.count(_REPLACEMENT.encode())
    if not broken:
        return text
    sound = len(text) - len(text.encode("ascii", errors="ignore")) - broken
    if sound < broken and not raw.startswith(codecs.BOM_UTF8):
        warn(f"{path} is not UTF-8, so it was read as Windows-1252. If it is in another encoding, save it as UTF-8.")
        return raw.decode("cp1252", errors="replace")
    broken_bytes = len(raw) - len(raw.decode("utf-8", errors="ignore").encode())
    warn(f"{path} has {broken_bytes} broken UTF-8 byte{'s' * (broken_bytes > 1)}, read as {_REPLACEMENT}.")
    return text
