"""A metric's folder in a form that works where hf_debias is not installed."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hf_debias.data.outputs import check_new_folder, staged
from hf_debias.errors import InputError, listing
from hf_debias.hub.metric_loading import METRICS, metric_folder
from hf_debias.hub.uploads import Token, open_repo, upload, uploading

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(r"^from hf_debias\.((?:\w+\.)*)(\w+) import", re.MULTILINE)


def write_space(name: str, folder: Path) -> None:
    """Write a metric to a new folder, ready to upload as a Space of the same name.

    The modules that it needs are copied beside it, with their imports made relative, so the formulas have one source.
    """
    if name not in METRICS:
        raise InputError(f"There is no metric {name!r}. Choose from {listing(METRICS)}.")
    check_new_folder(folder)
    files = {path.name: path.read_text(encoding="utf-8") for path in metric_folder(name).glob("*.*")}
    script, app = files[f"{name}.py"], files["app.py"]
    modules = _needed_by(script)
    downloads = "".join(f"from .{module} import __doc__ as _\n" for module in sorted(modules))
    script += f"\n\n# evaluate downloads only the files that this one imports itself.\n{downloads}"
    for module, source in (modules | {name: script}).items():
        files[f"{module}.py"] = _OWN_IMPORT.sub(r"from .\2 import", source)
    for module, source in (_needed_by(app) | {"app": app}).items():  # the app is a script, outside any package
        files[f"{module}.py"] = _OWN_IMPORT.sub(r"from \2 import", source)
    with staged(folder) as draft:
        draft.mkdir()
        for file_name, text in files.items():
            (draft / file_name).write_text(text, encoding="utf-8")


def space_ids(owner: str) -> list[str]:
    """Where an owner's copies of the metrics live. `evaluate` needs a Space to have its metric's name."""
    return [f"{owner}/{name}" for name in METRICS]


def push_spaces(owner: str, *, token: Token, private: bool | None, revision: str | None) -> Iterator[Any]:
    """Publish each metric as a Space, and yield its commit."""
    for name, repo_id in zip(METRICS, space_ids(owner), strict=True):
        with tempfile.TemporaryDirectory() as scratch, uploading(repo_id):
            write_space(name, Path(scratch))
            open_repo(repo_id, token=token, private=private, revision=revision, repo_type="space", space_sdk="gradio")
            yield upload(
                Path(scratch),
                repo_id,
                token=token,
                repo_type="space",
                revision=revision,
                commit_message="Upload metric",
            )


def _needed_by(source: str) -> dict[str, str]:
    """The source of each of our modules that `source` imports, directly or not."""
    modules = {}
    for parents, module in _OWN_IMPORT.findall(source):
        modules[module] = _PACKAGE.joinpath(*parents.split("."), f"{module}.py").read_text(encoding="utf-8")
        modules |= _needed_by(modules[module])
    return modules
