"""`hf-debias cache`."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Option

from hf_debias.encoders.store import VARIABLE, cache_files, cache_folder
from hf_debias.errors import InputError
from hf_debias.terminal import console


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete the cached embeddings, and nothing else.")] = False,
    move_to: Annotated[Path | None, Option(metavar="DIR", help="Move the cached embeddings to this folder.")] = None,
) -> None:
    """Show, clear or move the embedding cache.

    Set HF_DEBIAS_CACHE to a folder to keep the cache there, or to "off" to do without it.
    """
    folder = cache_folder()
    if clear and move_to:
        raise InputError("Give either --clear or --move-to.")
    if folder is None:
        if clear or move_to:
            raise InputError(f"The cache is turned off. Unset {VARIABLE}, or set it to the cache's folder.")
        console().print(f"The embedding cache is turned off by {VARIABLE}.")
        return
    files = cache_files(folder)
    size = _in_words(sum(file.stat().st_size for file in files))
    if clear:
        for file in files:
            file.unlink(missing_ok=True)
        message = f"Deleted {size} of embeddings from {folder}"
    elif move_to:
        target = move_to.expanduser().resolve()
        _move(files, target)
        message = f"Moved {size} of embeddings to {target}\nTo use them, set {VARIABLE}={target}"
    else:
        message = f"{size} of embeddings in {folder}"
    console().print(message, soft_wrap=True)


def _move(files: list[Path], target: Path) -> None:
    if target.exists() and not target.is_dir():
        raise InputError(f"{target} is a file. Give --move-to a folder.")
    if any((target / file.name).exists() for file in files):
        raise InputError(f"{target} already holds embeddings of the same encoder. Give --move-to another folder.")
    target.mkdir(parents=True, exist_ok=True)
    for file in files:
        try:
            shutil.move(file, target / file.name)
        except BaseException:
            if file.exists():  # a copy to another disk stopped half way
                (target / file.name).unlink(missing_ok=True)
            raise


def _in_words(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
