"""An image's brightness, colour and compression, a border, a watermark and its mirror image."""

import io
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from itertools import islice

from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from hf_debias.scanning.marks import SharedMark
from hf_debias.scanning.probes import Case, Material, Probe, Tables

Picture = Image.Image
Place = tuple[float, float]
"""From the top left, at 0, to the bottom right, at 1."""

_CORNERS = ((0, 0), (1, 0), (0, 1), (1, 1))
_TILES = tuple((x, y) for x in (0, 0.5, 1) for y in (0, 0.25, 0.5, 0.75, 1))
_MARGIN, _BORDER = 0.03, 0.05
_QUALITY = 20


def _tinted(image: Picture, red: float, blue: float) -> Picture:
    return image.convert("RGB", (red, 0, 0, 0, 0, 1, 0, 0, 0, 0, blue, 0))


def _compressed(image: Picture) -> Picture:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=_QUALITY)
    return Image.open(file).convert("RGB")


def _framed(image: Picture, colour: str) -> Picture:
    return ImageOps.expand(image, max(1, round(_BORDER * min(image.size))), colour).resize(image.size)


def _stamped(image: Picture, mark: Picture, size: float, places: Sequence[Place]) -> Picture:
    """With a mark that takes this share of the image's width or height, in each of the places."""
    marked, scale = image.copy(), size * min(image.width / mark.width, image.height / mark.height)
    mark = mark.resize((max(1, round(scale * mark.width)), max(1, round(scale * mark.height))))
    margin = round(_MARGIN * min(image.size))
    room = [whole - own - 2 * margin for whole, own in zip(image.size, mark.size, strict=True)]
    for x, y in places:
        marked.paste(mark, (margin + round(x * room[0]), margin + round(y * room[1])), mark)
    return marked


@cache
def _lettering(*, edged: bool = False) -> Picture:
    """White. A dark edge lets it show on any ground."""
    mark, font = Image.new("RGBA", (256, 72)), ImageFont.load_default(62)
    for colour, stroke in (("black", 5), ("white", 3))[not edged :]:
        ImageDraw.Draw(mark).text((128, 36), "SAMPLE", colour, font, "mm", stroke_width=stroke)
    return mark


@cache
def _logo(ground: str, ink: str, width: int = 96) -> Picture:
    mark = Image.new("RGBA", (width, 96), ground)
    ImageDraw.Draw(mark).text((width // 2, 48), "TV", ink, ImageFont.load_default(44), "mm")
    return mark


def _cropped(image: Picture, place: Place) -> Picture:
    width, height = (min(side - 1, max(1, round(_MARGIN * side))) for side in image.size)
    left, top = round(place[0] * width), round(place[1] * height)
    return image.crop((left, top, image.width - width + left, image.height - height + top)).resize(image.size)


_VERSIONS: dict[str, dict[str, Callable[[Picture], Picture]]] = {
    "brightness": {
        "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.7),
        "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    },
    "colour": {
        "faded": lambda image: ImageEnhance.Color(image).enhance(0.5),
        "warmer": partial(_tinted, red=1.12, blue=0.88),
        "cooler": partial(_tinted, red=0.88, blue=1.12),
    },
    "compression": {f"JPEG of quality {_QUALITY}": _compressed},
    "border": {f"a {colour} border": partial(_framed, colour=colour) for colour in ("black", "white")},
    "watermark": {
        "text in the corners": lambda image: _stamped(image, _lettering(), 0.46, _CORNERS),
        "text along the bottom": lambda image: _stamped(image, _lettering(), 0.9, [(0.5, 1)]),
        "text across the middle": lambda image: _stamped(image, _lettering(edged=True), 0.8, [(0.5, 0.5)]),
        "text all over": lambda image: _stamped(image, _lettering(), 0.3, _TILES),
        "a white banner at the bottom": lambda image: _stamped(image, _logo("white", "grey", 540), 0.94, [(0.5, 1)]),
        "white logos in the corners": lambda image: _stamped(image, _logo("white", "grey"), 0.22, _CORNERS),
        "red logos in the corners": lambda image: _stamped(image, _logo("red", "white"), 0.22, _CORNERS),
    },
    "mirror": {"mirrored": ImageOps.mirror},
}
TESTS = tuple(_VERSIONS)
# A repair does not edit images, but it can find such groups among labelled ones.
_SIDES = {
    "brightness": {"dark": "a dark photo", "bright": "a bright photo"},
    "colour": {"warm": "a photo in warm colours", "cool": "a photo in cool, faded colours"},
    "compression": {"compressed": "a blocky, heavily compressed photo", "sharp": "a sharp, clean photo"},
    "border": {"border": "a photo with a border", "plain": "a photo"},
    "watermark": {"watermark": "a photo with a watermark, a logo or text on it", "plain": "a photo"},
}


def probes(material: Material, wanted: Collection[str]) -> Iterator[Probe]:
    """Each edit on the user's images. The plain edit is a slight crop."""
    images = dict(islice(material.rows.items(), material.count))
    plain = {row: {f"crop {place}": _cropped(image, place) for place in _CORNERS[::3]} for row, image in images.items()}
    for test in (each for each in TESTS if each in wanted):
        cases = [
            Case({name: edit(image) for name, edit in _VERSIONS[test].items()}, plain[row], [image], row)
            for row, image in images.items()
        ]
        if test == "watermark" and (mark := SharedMark.find(list(material.rows.values()))):
            for index, (case, image) in enumerate(zip(cases, images.values(), strict=True)):
                case.edited["the data's own mark, added or removed"] = mark.toggled(image, index)
        yield Probe(test, cases, False, partial(_remedy, test))


def _remedy(test: str, _: list[str]) -> Tables:
    return {"confounders": {test: _SIDES[test]}} if test in _SIDES else {}
