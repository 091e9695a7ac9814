"""Rows of small images under titles, in one picture."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hf_debias.data.images import open_image
from hf_debias.data.outputs import check_output_file, staged
from hf_debias.data.paths import user_path
from hf_debias.errors import InputError
from hf_debias.terminal import one_line

_SIDE, _GAP, _TITLE, _CAPTION = 144, 8, 30, 20
_MARK = "hf_debias contact sheet"

Strip = Sequence[tuple[Any, str]]
"""Images, as `open_image` takes them, each with its caption."""


def check_contact_sheet(name: str | os.PathLike[str] | None) -> Path | None:
    """Refuse a file that cannot be written, or that exists and is no contact sheet of an earlier run."""
    if name is None:
        return None
    path = user_path(name)
    check_output_file(path, overwrite=True)
    if path.exists() and _MARK.encode() not in path.read_bytes():
        raise InputError(f"{path} already exists, and is no contact sheet. Name another file with --contact-sheet.")
    return path


def save_contact_sheet(strips: Mapping[str, Strip], path: Path | None) -> Path:
    """Draw one strip per title into a PNG file, which is a temporary one if there is no `path`."""
    from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

    pitch, height = _SIDE + _GAP, _TITLE + _SIDE + _CAPTION
    width = _GAP + pitch * max(3, *map(len, strips.values()))
    sheet = Image.new("RGB", (width, _GAP + height * len(strips)), "white")
    pen, large, small = ImageDraw.Draw(sheet), ImageFont.load_default(17), ImageFont.load_default(13)
    for line, (title, strip) in enumerate(strips.items()):
        top = line * height
        pen.text((_GAP, top + 7), one_line(title, width // 9), "black", large)
        for place, (image, caption) in enumerate(_readable(strip)):
            left = _GAP + place * pitch
            sheet.paste(ImageOps.pad(image, (_SIDE, _SIDE), color="#eeeeee"), (left, top + _TITLE))
            pen.text((left, top + _TITLE + _SIDE + 2), one_line(caption, 22), "#555555", small)
    path = path or Path(tempfile.mkdtemp(prefix="hf_debias-")) / "groups.png"
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", _MARK)
    with staged(path) as draft:
        sheet.save(draft, "PNG", pnginfo=notes)
    return path


def _readable(strip: Strip) -> Iterator[tuple[Any, str]]:
    for source, caption in strip:
        with suppress(InputError):  # whatever runs a model on a broken image reports it
            yield open_image(source), caption
