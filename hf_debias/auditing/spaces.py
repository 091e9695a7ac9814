"""A metric's folder in a form that works where hf_debias is not installed."""

import re
from pathlib import Path

from hf_debias.data.outputs import staged
from hf_debias.errors import InputError, listing
from hf_debias.hub.metric_loading import METRICS, metric_folder

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(r"^from hf_debias\.((?:\w+\.)*)(\w+) import", re.MULTILINE)


def write_space(name: str, folder: Path) -> None:
    """Write a metric to a new folder, ready to upload as a Space of the same name.

    The modules that it needs are copied beside it, with their imports made relative, so the formulas have one source.
    """
    if name not in METRICS:
        raise InputError(f"There is no metric {name!r}. Choose from {listing(METRICS)}.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Choose a new folder.")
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


def _needed_by(source: str) -> dict[str, str]:
    """The source of each of our modules that `source` imports, directly or not."""
    modules = {}
    for parents, module in _OWN_IMPORT.findall(source):
        modules[module] = _PACKAGE.joinpath(*parents.split("."), f"{module}.py").read_text(encoding="utf-8")
        modules |= _needed_by(modules[module])
    return modules
