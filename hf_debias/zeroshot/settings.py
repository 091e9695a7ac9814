"""The choices that shape an image classifier, checked against the prompts and each other."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from hf_debias.data.prompts import Prompts
from hf_debias.encoders.settings import DEFAULT_BACKBONE as DEFAULT_BACKBONE
from hf_debias.errors import InputError, listing, warn

DEFAULT_SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
DEFAULT_RIDGE = 10.0
DEFAULT_CALIBRATION = 100.0
METHODS = (
    "plain", "waffle", "doublecca", "orth-cali", "perception", "doublecca+orth-cali", "doublecca+perception",
    "doublecca+neutral",
)  # fmt: skip
"""The methods that need only words."""
IMAGE_METHODS = ("fairerclip", "doublecca+adapter")
"""The methods that cannot do without images."""
# Each class gets the whole bank of sentences, or less where all classes together would exceed the budget.
_WHOLE_BANK = 76
_RANDOM_SENTENCES = 8
_FEWEST_SENTENCES = 12
_SENTENCE_BUDGET = 600
# The paper's size of the common space. Many classes need room for themselves and for what varies around them.
_DIMENSIONS = 64
_DIMENSIONS_BEYOND_CLASSES = 32
# PerceptionCLIP encodes each class in each combination of confounder values.
_MAX_CONTEXTS = 256
_MAX_DEFAULT_CONTEXTS = 32

Supervision = Literal["unlabeled", "labeled"] | None


@dataclass(frozen=True)
class Settings:
    """See `hf_debias.zero_shot`."""

    method: str
    sentences: int | None = None
    dimensions: int | None = None
    ridge: float = DEFAULT_RIDGE
    first_cca_only: bool = False
    calibration: float = DEFAULT_CALIBRATION
    seed: int = 0

    def uses(self, step: str) -> bool:
        """Whether the method is `step`, or a combination with it."""
        return step in self.method.split("+")

    @property
    def calibrates(self) -> bool:
        """Whether `calibration` has a say."""
        return self.uses("orth-cali") or self.uses("neutral")

    def sizes(self, num_classes: int) -> tuple[int, int]:
        """DoubleCCA's sentences per class and dimensions, with their defaults filled in."""
        most = _WHOLE_BANK + (0 if self.uses("neutral") else _RANDOM_SENTENCES)
        sentences = max(_FEWEST_SENTENCES, min(most, _SENTENCE_BUDGET // num_classes))
        dimensions = max(_DIMENSIONS, num_classes + _DIMENSIONS_BEYOND_CLASSES)
        return self.sentences or sentences, self.dimensions or dimensions

    def record(self, num_classes: int) -> dict[str, Any]:
        """The settings that the method uses."""
        used: dict[str, Any] = {"method": self.method, "seed": self.seed}
        if self.uses("doublecca"):
            used["sentences"], used["dimensions"] = self.sizes(num_classes)
            used |= {"ridge": self.ridge, "first_cca_only": self.first_cca_only}
        if self.calibrates:
            used["calibration"] = self.calibration
        return used


def default_method(prompts: Prompts) -> str:
    """The most robust method that the prompts allow."""
    if not prompts.kinds:
        return "doublecca+neutral"
    if not prompts.confounders:
        return "doublecca"
    return "perception" if _count_contexts(prompts) <= _MAX_DEFAULT_CONTEXTS else "doublecca+orth-cali"


def allowed_methods(prompts: Prompts, images: Supervision = None) -> list[str]:
    """The methods that can be built from these prompts and such images."""
    return [method for method in METHODS + IMAGE_METHODS if _obstacle(Settings(method), prompts, images) is None]


def check_prompts(prompts: Prompts) -> None:
    """Refuse prompts that cannot describe an image classifier."""
    if len(prompts.labels) < 2:
        raise InputError(
            f'{prompts.source} needs a [labels] table with at least two lines such as cat = "a photo of a cat".'
        )
    if by_keywords := [confounder.name for confounder in prompts.confounders if not confounder.prompts]:
        raise InputError(
            f"{prompts.source}: {listing(by_keywords)} has keywords or other rules, which need rows. Give each value "
            'a phrase that can follow a label\'s prompt, such as "at night".'
        )
    owners: dict[frozenset[str], str] = {}
    for label, phrasings in prompts.labels.items():
        owner = owners.setdefault(frozenset(map(str.casefold, prompts.kinds.get(label, phrasings))), label)
        if owner != label:
            raise InputError(f"{prompts.source}: {owner!r} and {label!r} have the same prompts. Tell them apart.")


def check_settings(
    settings: Settings, prompts: Prompts, *, has_language_model: bool, images: Supervision = None
) -> None:
    """Refuse what is out of range or does not go together."""
    method = settings.method
    if method not in (known := METHODS + IMAGE_METHODS):
        raise InputError(f"There is no method {method!r}. Choose one of {listing(known)}.")
    if obstacle := _obstacle(settings, prompts, images):
        raise InputError(obstacle)
    _check_ranges(settings)
    cca_untouched = replace(settings, calibration=DEFAULT_CALIBRATION, seed=0) == Settings(method)
    if not settings.uses("doublecca") and (has_language_model or not cca_untouched):
        raise InputError(
            "--sentences, --dimensions, --ridge, --first-cca-only and --language-model belong to DoubleCCA, which "
            f"--method {method} does not use. Drop them, or choose a doublecca method."
        )
    if not settings.calibrates and settings.calibration != DEFAULT_CALIBRATION:
        raise InputError(f"--calibration belongs to Orth-Cali, which the method {method} does not use. Drop it.")
    if not settings.uses("doublecca") and prompts.descriptions:
        warn(f"Only DoubleCCA reads [descriptions], so --method {method} leaves them out.")


def _obstacle(settings: Settings, prompts: Prompts, images: Supervision) -> str | None:
    """Why the prompts or the lack of images rule the method out, if they do."""
    if settings.uses("fairerclip") and images is None:
        return "--method fairerclip learns from images. Give --unlabeled or --labeled (in compare, training images)."
    if settings.uses("adapter") and images != "labeled":
        return f"--method {settings.method} learns from labelled images. Give them to zero-shot with --labeled."
    if any(map(settings.uses, ("orth-cali", "perception", "fairerclip"))) and not prompts.confounders:
        return (
            f"--method {settings.method} needs the shortcut in words, but {prompts.source} has no confounder. Describe "
            "it in a [confounders.NAME] table, or use --method doublecca."
        )
    contexts = _count_contexts(prompts)
    if settings.uses("perception") and contexts > _MAX_CONTEXTS:
        return (
            f"The confounders' values make {contexts:,} combinations, and --method {settings.method} takes "
            f"{_MAX_CONTEXTS}. Drop some, or use --method doublecca+orth-cali."
        )
    return None


def _count_contexts(prompts: Prompts) -> int:
    return math.prod(len(confounder.values) for confounder in prompts.confounders)


def _check_ranges(settings: Settings) -> None:
    for name, count in {"sentences": settings.sentences, "dimensions": settings.dimensions}.items():
        if count is not None and (not isinstance(count, int) or count < 2):
            raise InputError(f"--{name} is {count!r}. Give a whole number of 2 or more.")
    if not 0 < settings.ridge < math.inf:
        raise InputError(f"--ridge is {settings.ridge}. Give a number above 0; the default is {DEFAULT_RIDGE:g}.")
    if not 0 <= settings.calibration < math.inf:
        raise InputError(f"--calibration is {settings.calibration}. Give 0 (off) or more.")
    if not 0 <= settings.seed < 2**32:
        raise InputError(f"The seed is {settings.seed}. Choose one from 0 to {2**32 - 1}.")
