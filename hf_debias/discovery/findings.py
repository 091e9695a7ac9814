"""What `discover` returns: its findings, with the ways to show and save them."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import tomli_w
from rich.console import RenderableType

from hf_debias.data.outputs import check_output_file, staged
from hf_debias.data.paths import user_path
from hf_debias.data.prompts import QUOTE_MARK
from hf_debias.discovery import sheet_beside, views
from hf_debias.discovery.partitions import LEAST_AGREEMENT
from hf_debias.discovery.results import Findings, Shortcut, Slice
from hf_debias.errors import InputError, warn
from hf_debias.groups.contact_sheet import Strip, save_contact_sheet
from hf_debias.scoring.scores import without_nan
from hf_debias.terminal import as_plain_text

if TYPE_CHECKING:
    import pandas as pd

_FILE_ADVICE = (
    "The best candidate is active. To use another, remove the '# ' before its tables, and delete those of the first "
    "unless you want both. Tables and values can be renamed; fit --eval looks for a column of the table's name. "
    f"Prompts that start with {QUOTE_MARK}are rows of your data. Leave that mark on them: it keeps them out of a model "
    "and its card. Other prompts, and keywords, are saved there."
)


class Discovery(Findings):
    """Candidate shortcuts, the likeliest first, or the slices on which a model fails. `hf_debias.discover` makes one.

    Print it, leave it as a notebook cell's value, or use `to_dict`, `to_pandas` and `save_html`.
    """

    @property
    def prompts(self) -> dict[str, Any]:
        """The best candidate, as the `prompts` of `fit` and `repair`."""
        return self._best().prompts

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a prompts file in which the best candidate is active, and the others are commented out.

        Images are shown in a contact sheet beside it, NAME-images.png.
        """
        path, best, strips = user_path(path), self._best(), image_strips(self)
        for file in (path, sheet_beside(path)) if strips else (path,):
            check_output_file(file, overwrite=overwrite)
        parts = [_commented([*wrap(views.caution(self), 110), "", *wrap(_FILE_ADVICE, 110)])]
        for candidate in self.candidates:
            notes, table = views.comments(self, candidate), tomli_w.dumps(candidate.prompts)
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
            draft.write_text(views.page(self, whole=True), encoding="utf-8", errors="replace")

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        if self.overall is None:
            return {"count": self.count, "candidates": list(map(_shortcut_dict, self.candidates)), "notes": self.notes}
        facts = asdict(replace(self, candidates=[], slices=[]))
        names = ("threshold", "pos_label", "false_positives", "misses", "labels", "slices", "swaps", "notes")
        facts["slices"] = list(map(_slice_dict, self.slices))
        return without_nan({"model": self.model, **facts["overall"]} | {name: facts[name] for name in names})

    def to_pandas(self) -> "pd.DataFrame":
        """A row per slice, or without a model per side of each candidate."""
        import pandas as pd

        if self.model is None:
            columns = ["candidate", "kind", "association", "side", "count", "labels", "words"]
            sides = [
                (each.name, each.kind, each.association, side.name, sum(side.counts.values()), side.counts, side.words)
                for each in self.candidates
                for side in each.sides
            ]
            return pd.DataFrame(sides, columns=columns)
        own = ["name", "kind", "count", "accuracy", "low", "high"]
        errors = ["false_positive_rate", "miss_rate"] if self.pos_label is not None else []
        rows = [
            _fields(each, *own)
            | {"rest_accuracy": each.rest.accuracy, "p_value": each.confirmation.p_value}
            | {name: rate.rate for name, rate in zip(errors, (each.false_positives, each.misses), strict=False) if rate}
            for each in self.slices
        ]
        return pd.DataFrame(rows, columns=[*own, "rest_accuracy", "p_value", *errors])

    def _best(self) -> Shortcut:
        """Of slices, the first whose prompts stand for it, if there is one."""
        if not self.candidates:
            raise InputError("discover found nothing, so there are no prompts. Check `candidates` first.")
        faithful = [each.candidate for each in self.slices if each.candidate and each.agreement >= LEAST_AGREEMENT]
        best = (faithful or self.candidates)[0]
        if self.slices and not faithful:
            warn(f"The prompts of {best.name} find its slice only roughly. Write your own, or use --group-column.")
        return best

    def _repr_html_(self) -> str:
        return views.page(self, whole=False)

    def __rich__(self) -> RenderableType:
        return views.terminal(self)

    def __repr__(self) -> str:
        return as_plain_text(self)


def image_strips(found: Findings) -> dict[str, Strip]:
    """The rows of a contact sheet: each slice's mistakes, or each side's typical images. Texts have none."""
    if found.model is None:
        sides = ((each, side) for each in found.candidates for side in each.sides)
        return {f"{each.name}: {side.name}": side.images for each, side in sides if side.images}
    return {
        # The sheet's font has no curly quotation marks.
        f"{rank}. {each.name}".replace("“", '"').replace("”", '"'): [
            (mistake.image, f"as {mistake.prediction}") for mistake in each.examples
        ]
        for rank, each in enumerate(found.slices, 1)
        if each.examples[0].image is not None
    }


def show_images(found: Findings) -> Path:
    """Draw the contact sheet into a temporary file."""
    return save_contact_sheet(image_strips(found), None)


def _shortcut_dict(found: Shortcut) -> dict[str, Any]:
    sides = [_fields(side, "name", "description", "words", "examples", "counts") for side in found.sides]
    return _fields(found, "name", "kind", "association", "prompts") | {"sides": sides}


def _slice_dict(found: Slice) -> dict[str, Any]:
    fields = asdict(replace(found, candidate=None, examples=[]))
    del fields["candidate"]
    examples = [_fields(each, "row", "text", "label", "prediction") for each in found.examples]
    prompts = found.candidate and found.candidate.prompts
    return {"name": found.name, "kind": found.kind} | fields | {"examples": examples, "prompts": prompts}


def _fields(value: object, *names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _commented(lines: list[str]) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)
