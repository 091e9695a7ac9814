"""What `scan` returns: its findings, with the ways to show and save them."""

import os
from dataclasses import fields, is_dataclass
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import tomli_w
from rich.console import RenderableType

from hf_debias.data.outputs import check_output_file, write_whole
from hf_debias.data.paths import user_path
from hf_debias.errors import InputError
from hf_debias.scanning import views
from hf_debias.scanning.results import ScanFindings
from hf_debias.terminal import as_plain_text

if TYPE_CHECKING:
    import pandas as pd

_FILE_ADVICE = (
    "A table for each test that failed. Delete any that should matter to your task. A list has the worst terms that "
    "the scan tried, and others of their kind. The rest are left out, so that the next scan can judge a repair by them."
)


class Scan(ScanFindings):
    """A model's `tests`, the worst first, and its `triggers`. `hf_debias.scan` makes one.

    Print it, leave it as a notebook cell's value, or use `to_dict`, `to_pandas` and the `save` methods.
    """

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `prompts` as a file that `repair` takes."""
        if not self.prompts:
            raise InputError("No test failed that a repair could mend, so there are no prompts. Check `prompts` first.")
        comments = "".join(f"# {line}\n" for line in wrap(_FILE_ADVICE, 110))
        _write(path, f"{comments}\n{tomli_w.dumps(self.prompts)}", overwrite)

    def save_html(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one self-contained page. It may quote rows, so share it as you would the data."""
        _write(path, views.page(self, whole=True), overwrite)

    def save_junit(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a JUnit report with a case per test, which quotes no row. With a gate, the failures are the gate's."""
        _write(path, views.junit(self), overwrite)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return _plain(self) | {"gate_passed": self.gate_passed}

    def to_pandas(self) -> "pd.DataFrame":
        """A row per term of each test."""
        import pandas as pd

        return pd.DataFrame({"test": test.name, **vars(term)} for test in self.tests for term in test.terms)

    def _repr_html_(self) -> str:
        return views.page(self, whole=False)

    def __rich__(self) -> RenderableType:
        return views.terminal(self)

    def __repr__(self) -> str:
        return as_plain_text(self)


def _write(path: str | os.PathLike[str], text: str, overwrite: bool) -> None:
    check_output_file(user_path(path), overwrite=overwrite)
    write_whole(user_path(path), text.encode(errors="replace"))


def _plain(value: Any) -> Any:
    """Facts in JSON's types, without the fields that only a page needs."""
    if is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value) if each.repr}
    return list(map(_plain, value)) if isinstance(value, list) else value
