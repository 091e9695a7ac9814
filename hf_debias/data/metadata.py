"""An image folder's metadata files, joined to what its sub-folders say."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hf_debias.data.images import METADATA, find_image_column, find_metadata, is_image
from hf_debias.data.shards import read_shards
from hf_debias.data.splits import split_in
from hf_debias.data.table import Table
from hf_debias.errors import InputError, listing, warn

_MOST_UNLISTED = 0.05  # of the images, such as a few figures

Reader = Callable[[Path], Iterator[Table]]


def metadata_files(folder: Path, files: Sequence[Path]) -> list[Path]:
    """The folder's own metadata, or else its sub-folders', or else, for a split, that of the whole data set."""
    homes = list(dict.fromkeys(folder / file.parent for file in files if file.name in METADATA))
    if not homes and split_in(folder.name):
        homes = [folder.parent]
    return list(filter(None, map(find_metadata, [folder] if folder in homes else homes)))


def described_images(folder: Path, files: Sequence[Path], metadata: Sequence[Path], read: Reader) -> Iterator[Table]:
    """The metadata's rows about the folder's `files`. If they have no label, the class folders give it."""
    images = list(filter(is_image, files))
    labels = {_key(folder, str(image)): label for image, label in zip(images, _class_folders(images), strict=True)}
    unlisted = dict(zip(labels, images, strict=True))
    has_classes = len(set(labels.values()) - {None}) > 1

    def read_joined(file: Path) -> Iterator[Table]:
        has_label = False
        for chunk in read(file):
            if not (column := find_image_column(chunk)):
                unlisted.clear()  # there is no telling
                yield chunk
                continue
            keys = [_key(file.parent, cell) for cell in chunk.columns[column]]
            columns = dict(chunk.columns)
            if not (has_label := has_label or bool(chunk.find("label"))) and has_classes:
                columns["label"] = list(map(labels.get, keys))
            for key in keys:
                unlisted.pop(key, None)
            if folder in file.parent.parents:
                prefix = file.parent.relative_to(folder).as_posix()
                columns[column] = [cell and f"{prefix}/{str(cell).strip()}" for cell in columns[column]]
            chunk = replace(chunk, columns=columns)
            if folder not in file.parents:  # it describes the other splits too
                inside = _key(folder, ".") + os.sep
                chunk = chunk.take([row for row, key in enumerate(keys) if key.startswith(inside)])
            yield chunk

    if folder in metadata[0].parent.parents:
        yield from read_shards(str(folder), folder, [file.relative_to(folder) for file in metadata], read_joined)
    else:
        yield from read_joined(metadata[0])
    fault = f"{len(unlisted):,} of the {len(images):,} images in {folder} are not in its {metadata[0].name}"
    if len(unlisted) > _MOST_UNLISTED * len(images):
        raise InputError(
            f"{fault}: {listing(unlisted.values(), 3)}. Add their rows, or name {metadata[0]} to take only its own."
        )
    if unlisted:
        warn(f"{fault}, and were left out: {listing(unlisted.values(), 3)}.")


def _class_folders(images: Sequence[Path]) -> list[str | None]:
    """Each image's folder at the first depth where they differ, so that `images/cat/` is a cat."""
    depth = len(os.path.commonprefix([image.parent.parts for image in images]))  # noqa: RUF071  (by parts)
    return [image.parts[depth] if len(image.parts) > depth + 1 else None for image in images]


def _key(folder: Path, cell: object) -> str:
    """What the spellings of one path share."""
    return os.path.abspath(folder / str(cell).strip().replace("\\", "/"))  # noqa: PTH100  (links must stay)
