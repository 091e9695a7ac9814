"""Writing that loses nothing: check the destination first, write beside it, then rename."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hf_debias.errors import InputError


def check_output_file(path: Path, *, overwrite: bool) -> None:
    """Refuse a file that cannot or may not be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write, such as {path / 'predictions.csv'}.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or pass --overwrite to replace it.")
    _check_writable(path)


def check_new_folder(path: Path) -> None:
    """Refuse a folder that cannot be written, or is not new or empty."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists. Choose a new folder.")
    _check_writable(path)


def check_model_folder(path: Path, *, overwrite: bool) -> None:
    """Refuse a model folder that cannot or may not be written. Only a saved model is ever replaced."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Name a new folder for the model.")
    if path.is_dir() and any(path.iterdir()):
        if not ((path / "config.json").is_file() and any(path.glob("*.safetensors"))):
            raise InputError(f"{path} already exists and holds other files than a model. Choose a new folder.")
        if not overwrite:
            raise InputError(f"{path} already exists. Choose a new folder, or pass --overwrite to replace its model.")
    _check_writable(path)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, which becomes `path` only if the block succeeds.

    Files in an existing folder that the new one does not replace are kept.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    workspace = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        draft = workspace / path.name
        yield draft
        if draft.is_dir() and path.is_dir():
            for entry in draft.iterdir():
                entry.replace(path / entry.name)
        else:
            draft.replace(path)
    finally:
        shutil.rmtree(workspace, ignore_errors=True)


def _check_writable(path: Path) -> None:
    parent = next(folder for folder in path.resolve().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable folder. Choose another place.")
