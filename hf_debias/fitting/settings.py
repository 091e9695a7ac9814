"""The choices that shape a fit, checked against each other."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

from hf_debias.errors import InputError, listing
from hf_debias.fixes import DEFAULT_FIX, fix_named, split_name
from hf_debias.fixes.fix import Fix
from hf_debias.groups import ASSIGNMENTS, COMBINED
from hf_debias.groups.evidence import Sources

Strength = float | Mapping[str, float] | None


@dataclass(frozen=True)
class FitSettings:
    """See `hf_debias.fit`."""

    name: str
    assignment: str | None = None
    strength: Strength = None
    dro: bool = True
    prototype_init: bool = True
    seed: int = 0

    def fix(self, confounders: Sequence[str]) -> Fix:
        """The fix of this name, with those of the settings that are its own."""
        kind, strengths = (
            fix_named(self.name),
            None if self.strength is None else _strengths(self.strength, confounders),
        )
        offered = {"strengths": strengths, "dro": self.dro, "prototype_init": self.prototype_init}
        return kind(**{name: offered[name] for name in _settings_of(kind) & offered.keys()})


def check_settings(
    sources: Sources,
    *,
    method: str,
    assignment: str | None = None,
    strength: Strength = None,
    dro: bool = True,
    prototype_init: bool = True,
    seed: int = 0,
) -> FitSettings:
    """Fill in the defaults that depend on the method, and refuse what does not go together."""
    name, suffix = split_name(method)
    if suffix and assignment not in (None, suffix):
        raise InputError(
            f"The method asks for the assignment {suffix!r}, and --assignment for {assignment!r}. Drop one."
        )
    kind, strength = fix_named(name), None if strength == {} else strength
    if "strengths" not in _settings_of(kind) and strength not in (None, 1.0):
        raise InputError(f"--strength belongs to the projection, which {name} does not have. Leave it out.")
    if "dro" not in _settings_of(kind) and not (dro and prototype_init):
        raise InputError("--no-dro and --no-prototype-init are ablations of the paper's head. Add --method prift.")
    if kind.uses_groups():
        if not (name == DEFAULT_FIX and sources.prompts.invariances):
            sources.require_confounder(" --method xrm needs neither, and --method erm gives a plain classifier.")
    elif sources.interview.is_used:
        raise InputError(f"{name} uses no groups, so it has no use for --ask or --answers. Choose another method.")
    assignment = _assignment(assignment or suffix or None, kind, sources)
    return FitSettings(name, assignment, strength, dro, prototype_init, check_seed(seed))


def check_seed(seed: int) -> int:
    """Refuse a seed that some generator would."""
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed is {seed}. Choose one from 0 to {2**32 - 1}.")
    return int(seed)


def _settings_of(kind: type[Fix]) -> set[str]:
    return {each.name for each in fields(kind)}


def _assignment(asked: str | None, kind: type[Fix], sources: Sources) -> str | None:
    if asked is None:
        return COMBINED if sources.has_true_values else kind.assignment
    if asked not in ASSIGNMENTS:
        raise InputError(f"There is no assignment {asked!r}. Choose one of {listing(ASSIGNMENTS)}.")
    if asked in ("refined", "prototype") and sources.has_true_values:
        raise InputError(f"The assignment {asked!r} reads the prompts alone, not a column or answers. Leave it out.")
    return asked


def _strengths(strength: float | Mapping[str, float], names: Sequence[str]) -> list[float]:
    given = dict(strength) if isinstance(strength, Mapping) else dict.fromkeys(names, strength)
    for name, value in given.items():
        if name not in names:
            raise InputError(f"A strength is given for {name!r}, but the confounders are {listing(names)}.")
        if not isinstance(value, int | float) or not math.isfinite(value) or value < 0:
            raise InputError(f"The strength of {name!r} is {value!r}. Give 0 (no projection) or more; 1 is full.")
    return [float(given.get(name, 1.0)) for name in names]
