"""What `discover` found, with the ways to show and save it."""

import os
from dataclasses import dataclass
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import tomli_w
from rich.console import RenderableType

from hf_debias.data.outputs import check_output_file, staged
from hf_debias.data.paths import user_path
from hf_debias.data.prompts import QUOTE_MARK
from hf_debias.discovery import sheet_beside, views
from hf_debias.discovery.candidates import Candidate
from hf_debias.discovery.page import render
from hf_debias.errors import InputError
from hf_debias.groups.contact_sheet import Strip, save_contact_sheet
from hf_debias.terminal import as_plain_text

if TYPE_CHECKING:
    import pandas as pd

_FILE_ADVICE = (
    "The best candidate is active. To use another, remove the '# ' before its tables, and delete those of the first "
    "unless you want both. Tables and values can be renamed; fit --eval looks for a column of the table's name. "
    f"Prompts that start with {QUOTE_MARK}are rows of your data. Leave that mark on them: it keeps them out of a model "
    "and its card. Other prompts, and keywords, are saved there."
)


@dataclass(frozen=True, repr=False)
class Discovery:
    """Candidate shortcuts, the likeliest first, from `count` rows. `hf_debias.discover` makes one.

    Print it, leave it as a notebook cell's value, or use `to_dict`, `to_pandas` and `save_html`.
    """

    candidates: list[Candidate]
    count: int

    @property
    def prompts(self) -> dict[str, Any]:
        """The best candidate, as the `prompts` of `fit` and `repair`."""
        return self._best().prompts

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a prompts file in which the best candidate is active, and the others are commented out.

        Images are shown in a contact sheet beside it, NAME-images.png.
        """
        path, best, strips = user_path(path), self._best(), self._strips()
        for file in (path, sheet_beside(path)) if strips else (path,):
            check_output_file(file, overwrite=overwrite)
        parts = [_commented([*wrap(views.CAUTION, 110), "", *wrap(_FILE_ADVICE, 110)])]
        for candidate in self.candidates:
            notes, table = self._notes_on(candidate), tomli_w.dumps(candidate.prompts)
            # Two marks keep the notes as comments when an editor takes one off a whole block.
            notes_text = _commented(notes) if candidate is best else _commented([f"# {note}" for note in notes])
            parts.append(notes_text + (table if candidate is best else _commented(table.rstrip("\n").split("\n"))))
        with staged(path) as draft:
            draft.write_text("\n".join(parts), encoding="utf-8")
        if strips:
            save_contact_sheet(strips, sheet_beside(path))

    def save_html(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one self-contained page. It quotes rows, so share it as you would the data."""
        path = user_path(path)
        check_output_file(path, overwrite=overwrite)
        with staged(path) as draft:
            draft.write_text(self._html(whole=True), encoding="utf-8", errors="replace")

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        candidates = [
            {"name": each.name, "kind": each.kind, "association": each.association, "prompts": each.prompts}
            | {"sides": [_fields(side, "name", "description", "words", "examples", "counts") for side in each.sides]}
            for each in self.candidates
        ]
        return {"count": self.count, "candidates": candidates}

    def to_pandas(self) -> "pd.DataFrame":
        """A row per side of each candidate."""
        import pandas as pd

        rows = [
            (each.name, each.kind, each.association, side.name, sum(side.counts.values()), side.counts, side.words)
            for each in self.candidates
            for side in each.sides
        ]
        return pd.DataFrame(rows, columns=["candidate", "kind", "association", "side", "count", "labels", "words"])

    def _best(self) -> Candidate:
        if not self.candidates:
            raise InputError("discover found nothing, so there are no prompts. Check `candidates` first.")
        return self.candidates[0]

    def _notes_on(self, candidate: Candidate) -> list[str]:
        return [views.heading(candidate), *map(views.summary, candidate.sides)]

    def _strips(self) -> dict[str, Strip]:
        return {
            f"{each.name}: {side.name}": side.images for each in self.candidates for side in each.sides if side.images
        }

    def _html(self, *, whole: bool) -> str:
        return render("candidates.html", "Candidate shortcuts", whole=whole, found=self, say=views)

    def _repr_html_(self) -> str:
        return self._html(whole=False)

    def __rich__(self) -> RenderableType:
        return views.candidates_view(self.candidates, self.count)

    def __repr__(self) -> str:
        return as_plain_text(self)


def has_images(found: Discovery) -> bool:
    """Whether there are images to show."""
    return bool(found._strips())


def show_images(found: Discovery) -> Path:
    """Draw the contact sheet into a temporary file."""
    return save_contact_sheet(found._strips(), None)


def _fields(value: object, *names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _commented(lines: list[str]) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)
