"""Writing that loses nothing: check the destination first, write a hidden draft, then rename."""

import errno
import glob
import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import permutations
from pathlib import Path

from hf_debias.data.paths import user_path
from hf_debias.errors import InputError

CONFIG = "config.json"  # without it, a folder does not load as a model
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_HIDDEN = ".hf_debias"
_checked: dict[tuple[int, Path], Callable[[], None]] = {}
"""By thread and path, the check that a destination passed, until `staged` repeats it."""


def check_apart(outputs: Mapping[str, str], inputs: Iterable[tuple[str, str]]) -> None:
    """Refuse an output that is, holds or lies in an input or another output.

    `outputs` are by option. Each input is its role, such as "the data", and its name as the user gave it.
    """
    # A shell leaves the ~ of --out=~/x, which some writers expand and others do not.
    written = [(option, path) for option, name in outputs.items() for path in {Path(name), user_path(name)}]
    for role, source in ((role, path) for role, name in inputs for path in _local_paths(name)):
        for option, path in written:
            holds, lies_in = _contains(path, source), _contains(source, path)
            if holds or (lies_in and path.suffix != ".html"):  # nothing reads a page in a folder
                fault = (
                    f"is {role} itself, {source}"
                    if holds and lies_in
                    else f"holds {role} {source}"
                    if holds
                    else f"lies inside {role} {source}"
                )
                raise InputError(f"{option} {path} {fault}, and no input is ever written to. Choose another place.")
    for (option, path), (other, outer) in permutations(written, 2):
        if option != other and _contains(outer, path):
            if _contains(path, outer):
                raise InputError(f"{option} and {other} both name {path}. Give each its own place.")
            if other == "--out":
                raise InputError(
                    f"{option} {path} would show training rows, or what was learned from them, to all who get {outer}. "
                    "Put it outside that folder."
                )


def check_output_file(path: Path, *, overwrite: bool) -> None:
    """Refuse a file that cannot or may not be written."""
    _check(path, partial(_refuse_taken_file, path, overwrite))


def check_new_folder(path: Path) -> None:
    """Refuse a folder that cannot be written, or is not new or empty."""
    recover(path)
    _check(path, partial(_refuse_taken_folder, path))


def check_writable_folder(path: Path) -> None:
    """Refuse a folder that cannot be made or added to."""
    _check_home(path, path.resolve())


def check_model_folder(path: Path, *, overwrite: bool) -> None:
    """Refuse a model folder that cannot or may not be written. Only a saved model is ever replaced."""
    recover(path)
    _check(path, partial(_refuse_taken_model, path, overwrite))


@contextmanager
def staged(path: Path, obsolete: Callable[[Path], Iterable[str]] = lambda _: ()) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, which becomes `path` only if the block succeeds.

    An existing folder keeps the files that the draft does not replace, but for those that `obsolete(draft)` names.
    Writers of one path take turns, and each repeats its earlier `check_*` of the path or of a file in it, so that
    of two runs the later is refused. A full disk is an `OSError` that says so, whichever library met it.
    """
    target = path.resolve()
    # A folder may be a mount point, or stand in one that we cannot write, so its draft goes inside.
    home = target if target.is_dir() else target.parent
    keys = [key for key in list(_checked) if key[0] == threading.get_ident() and target in (key[1], key[1].parent)]
    checks = [_checked.pop(key) for key in keys]
    with _explaining_no_room(path), _workspace(target, home) as workspace:
        for check in checks:
            check()
        draft = workspace / "draft" / target.name
        draft.parent.mkdir(parents=True)
        yield draft
        for check in checks:  # other programs take no lock
            check()
        _follow_umask(draft.parent)
        if draft.is_file() and target.is_file():  # which its owner may have made private
            with suppress(OSError):
                shutil.copymode(target, draft)
        if draft.is_dir() and target.is_dir():
            gone = [name for name in obsolete(draft) if not (draft / name).exists()]
            (workspace / "obsolete.json").write_text(json.dumps(gone), encoding="utf-8")
            draft.rename(workspace / "ready")
            if (workspace / "ready" / CONFIG).exists():
                (target / CONFIG).unlink(missing_ok=True)  # a mix of two models must never load
            _move_in(workspace, target)
        else:
            draft.replace(target)


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace a small file in one step. Text is written as UTF-8."""
    with staged(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def recover(path: Path) -> None:
    """Clear up after a process that was killed while it wrote `path`. A finished draft is moved into place."""
    target = path.resolve()
    for home in (target.parent, target):
        if any(os.path.exists(entry) for entry in _hidden_names(target, home)):  # noqa: PTH110  (never raises)
            with _workspace(target, home):
                pass


def _local_paths(name: str | os.PathLike[str]) -> list[Path]:
    """What a name stands for here: a path, a glob's files, PATH:SPLIT, or local-dir:PATH. A Hub id is none."""
    path = user_path(os.fspath(name).removeprefix("local-dir:"))
    if not os.path.exists(path):  # noqa: PTH110  (never raises)
        names = glob.glob(str(path), recursive=True)  # noqa: PTH207
        whole = str(path).rpartition(":")[0]
        return [Path(each) for each in names if Path(each).is_file()] or (_local_paths(whole) if whole else [])
    with suppress(KeyError, OSError, TypeError, ValueError):  # an adapter is read together with its base model
        base = json.loads((path / "adapter_config.json").read_bytes())["base_model_name_or_path"]
        if base and Path(base).is_dir():
            return [path, Path(base)]
    return [path]


def _contains(outer: Path, inner: Path) -> bool:
    """Whether a path is another or lies in it, whatever the links and the spelling."""
    if not outer.exists():
        return inner.resolve().is_relative_to(outer.resolve())
    places = (inner.resolve(), inner.parent.resolve() / inner.name) if inner.is_symlink() else (inner.resolve(),)
    return any(each.exists() and each.samefile(outer) for place in places for each in (place, *place.parents))


def _hidden_names(target: Path, home: Path) -> tuple[Path, Path]:
    stem = _HIDDEN if home == target else f".{target.name}{_HIDDEN}"
    return home / f"{stem}-draft", home / f"{stem}-lock"


@contextmanager
def _workspace(target: Path, home: Path) -> Iterator[Path]:
    """Hold the name of a hidden folder. A lock dies with its process, so what its holder finds there is abandoned."""
    from filelock import FileLock  # too slow to import for --help

    workspace, lock = _hidden_names(target, home)

    def settle() -> None:
        if (workspace / "ready").is_dir() and target.is_dir() and not (target / CONFIG).exists():
            _move_in(workspace, target)
        shutil.rmtree(workspace, ignore_errors=True)

    home.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        try:
            settle()
            yield workspace
        finally:
            settle()
            with suppress(OSError):  # Windows removes it on release
                lock.unlink()


def _follow_umask(folder: Path) -> None:
    """Open the files in a new folder as widely as the folder is. safetensors leaves its own to their owner alone."""
    allowed = folder.stat().st_mode & 0o666
    for file in folder.rglob("*"):
        if file.is_file() and not file.is_symlink():
            with suppress(OSError):  # some file systems have no modes
                file.chmod(file.stat().st_mode | allowed)


def _move_in(workspace: Path, folder: Path) -> None:
    """Move a finished draft's files into a folder, the config last. This can be run again after an interruption."""
    for name in json.loads((workspace / "obsolete.json").read_text(encoding="utf-8")):
        (folder / Path(name).name).unlink(missing_ok=True)
    _merge(workspace / "ready", folder)


def _merge(source: Path, folder: Path) -> None:
    for entry in sorted(source.iterdir(), key=lambda entry: entry.name == CONFIG):
        move = _merge if entry.is_dir() and (folder / entry.name).is_dir() else Path.replace
        move(entry, folder / entry.name)


@contextmanager
def _explaining_no_room(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # safetensors and tokenizers raise no OSError, and older releases word theirs in the second way.
        from_rust = re.search(r"\((?:os error|Os \{ code:) (\d+)", str(error))
        code = int(from_rust[1]) if from_rust else getattr(error, "errno", None)
        if code not in _NO_ROOM:
            raise
        explained = OSError(f"Cannot write {path}: {os.strerror(code)}. Free some space, or choose another place.")
        explained.errno = code
        raise explained from error


def _refuse_taken_file(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} already exists. Choose another name, or replace it with --overwrite (overwrite=True)."
        )


def _refuse_taken_folder(path: Path) -> None:
    if _is_taken(path):
        raise InputError(f"{path} already exists. Choose a new folder.")


def _refuse_taken_model(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Name a new folder for the model.")
    if _is_taken(path):
        if not ((path / CONFIG).is_file() and any(path.glob("*.safetensors"))):
            raise InputError(f"{path} already exists and holds other files than a model. Choose a new folder.")
        if not overwrite:
            raise InputError(f"{path} already exists. Choose a new folder, or pass --overwrite to replace its model.")


def _is_taken(path: Path) -> bool:
    """Whether there is anything but an empty folder, or one with only a draft in it."""
    return any(not entry.name.startswith(_HIDDEN) for entry in path.iterdir()) if path.is_dir() else path.exists()


def _check_home(path: Path, folder: Path) -> None:
    home = next(place for place in (folder, *folder.parents) if place.exists())
    if not home.is_dir() or not os.access(home, os.W_OK):
        raise InputError(f"Cannot write {path}: {home} is not a writable folder. Choose another place.")


def _check(path: Path, refuse_taken: Callable[[], None]) -> None:
    refuse_taken()
    target = path.resolve()
    _check_home(path, target if target.is_dir() else target.parent)
    _checked[threading.get_ident(), target] = refuse_taken
