"""Paths as users type them, and the package's own folders."""

import os
from pathlib import Path
from typing import BinaryIO

from hf_debias.errors import InputError


def user_path(name: str | os.PathLike[str]) -> Path:
    """The path, with `~` as the home folder. A name such as Excel's `~$book.xlsx` stays, where pathlib would raise."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def open_bytes(path: Path) -> BinaryIO:
    """Open a file for reading, or say why that cannot be done."""
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def is_visible(name: str) -> bool:
    """Whether a file or folder is the user's own, and not one that the system put there."""
    return not name.startswith((".", "~$")) and name != "__MACOSX"


def files_in(folder: Path) -> list[Path]:
    """The visible files at any depth, relative to the folder. Class folders are often links, so those are followed."""
    files = []
    for root, folders, names in os.walk(folder, followlinks=True):
        here, above = Path(root).relative_to(folder), Path(root).resolve()
        folders[:] = [
            name for name in filter(is_visible, folders) if not above.is_relative_to((above / name).resolve())
        ]
        files += [here / name for name in filter(is_visible, names)]
    return sorted(files)


def packaged_folder(name: str) -> Path:
    """Where such a folder is. An editable install has both, and the checkout's is the current one."""
    package = Path(__file__).parents[1]
    in_checkout = (package.parent / "pyproject.toml").is_file() and (package.parent / name).is_dir()
    return (package.parent if in_checkout else package) / name
