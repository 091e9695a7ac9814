"""A metric's folder in a form that works where hf_debias is not installed."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from hf_debias.data.outputs import check_new_folder, staged
from hf_debias.errors import InputError, listing
from hf_debias.hub.registration import METRICS, metric_folder
from hf_debias.hub.uploads import Token, open_repo, upload, uploading

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(r"^from hf_debias\.((?:\w+\.)*)(\w+) import", re.MULTILINE)
_GRADIO_SETTINGS = re.compile(r"^(?:(?:sdk|sdk_version|python_version|app_file): .*\n)+", re.MULTILINE)
_NEEDS_SUBSCRIPTION = (402, 403)
_STATIC_PAGE = """<!doctype html>
<meta charset="utf-8">
<title>{name}</title>
<h1>{name}</h1>
<p>A metric for <code>evaluate.load</code>: give it the name of this Space. README.md, under Files, describes it.</p>
"""


def write_space(name: str, folder: Path, *, static: bool = False) -> None:
    """Write a metric to a new folder, ready to upload as a Space of the same name.

    The modules that it needs are copied beside it, with their imports made relative, so the formulas have one source.
    A `static` Space has a plain page in place of the Gradio app.
    """
    if name not in METRICS:
        raise InputError(f"There is no metric {name!r}. Choose from {listing(METRICS)}.")
    check_new_folder(folder)
    files = {path.name: path.read_text(encoding="utf-8") for path in metric_folder(name).glob("*.*")}
    script, app = files[f"{name}.py"], files.pop("app.py")
    modules = _needed_by(script)
    downloads = "".join(f"from .{module} import __doc__ as _\n" for module in sorted(modules))
    script += f"\n\n# evaluate downloads only the files that this one imports itself.\n{downloads}"
    for module, source in (modules | {name: script}).items():
        files[f"{module}.py"] = _OWN_IMPORT.sub(r"from .\2 import", source)
    if static:
        files["README.md"] = _GRADIO_SETTINGS.sub("sdk: static\n", files["README.md"], count=1)
        files["index.html"] = _STATIC_PAGE.format(name=name)
    else:
        for module, source in (_needed_by(app) | {"app": app}).items():  # the app is a script, outside any package
            # It gets copies under other names of what the metric needs too, whose imports are relative.
            files["app.py" if module == "app" else f"app_{module}.py"] = _OWN_IMPORT.sub(r"from app_\2 import", source)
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
            sdk = _open_space(repo_id, token, private=private, revision=revision)
            write_space(name, Path(scratch), static=sdk == "static")
            yield upload(
                Path(scratch),
                repo_id,
                token=token,
                repo_type="space",
                revision=revision,
                commit_message="Upload metric",
            )


def _open_space(repo_id: str, token: Token, **options: Any) -> str:
    """Create a Space if it is new, and return its SDK. Gradio needs a paid account; `evaluate` reads either kind."""
    sdk = "gradio"
    try:
        open_repo(repo_id, token=token, repo_type="space", space_sdk=sdk, **options)
    except HfHubHTTPError as error:
        if error.response.status_code not in _NEEDS_SUBSCRIPTION:
            raise
        sdk = "static"
        open_repo(repo_id, token=token, repo_type="space", space_sdk=sdk, **options)
    return HfApi(token=token).space_info(repo_id).sdk or sdk  # one that existed stays what it was


def _needed_by(source: str) -> dict[str, str]:
    """The source of each of our modules that `source` imports, directly or not."""
    modules = {}
    for parents, module in _OWN_IMPORT.findall(source):
        modules[module] = _PACKAGE.joinpath(*parents.split("."), f"{module}.py").read_text(encoding="utf-8")
        modules |= _needed_by(modules[module])
    return modules
