"""The settings that PRIFT's text and image classifiers share: those of all that follows the encoder."""

import math
from dataclasses import field
from typing import Any, ClassVar

from .formats import PortableConfig, check_format

# A model is saved in the oldest format that holds it, from the usual one on.
FORMAT_VERSION, _USUAL_FORMAT = 3, 2
_CHOICES = {"projection": ("stratum", "contrast"), "head": ("group", "label"), "head_input": ("debiased", "encoder")}


class DebiasedConfig(PortableConfig):
    """A subclass adds its encoder's settings and an `embedding_size`.

    Args:
        format_version: Version of the saved format. A newer one than this code knows is refused.
        encoder_name: The encoder's Hub id or open_clip name, or None if it came from local files.
        confounders: One entry per confounder: its `name`, its `values` and the `strength` λ of its projection.
        projection: "stratum" projects a row along the prototype of its own confounder value (the paper's Eq. 4).
            "contrast" projects every row along the same directions, which is an affine map.
        head: "group" has one output per label and combination of confounder values (Eq. 11), "label" one per label.
        head_input: The head reads the "debiased" embedding or, since format 2, that of the "encoder". The model's
            `embeddings` are debiased either way.
        prompts: The prompts file that the model was fitted with.
        fit_settings: A record of how it was fitted. Predicting does not use it.
    """

    keys_to_ignore_at_inference: ClassVar = ["embeddings"]

    format_version: int = _USUAL_FORMAT
    encoder_name: str | None = None
    confounders: list[dict[str, Any]] = field(default_factory=list)
    projection: str = "contrast"
    head: str = "label"
    head_input: str = "debiased"
    prompts: dict[str, Any] = field(default_factory=dict)
    fit_settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self, **kwargs: Any) -> None:
        check_format(self.format_version, FORMAT_VERSION)
        for name, (one, other) in _CHOICES.items():
            if getattr(self, name) not in (one, other):
                raise ValueError(f"{name} must be {one!r} or {other!r}, not {getattr(self, name)!r}.")
        super().__post_init__(**kwargs)

    def to_dict(self) -> dict[str, Any]:
        """The settings, as they are saved."""
        settings = super().to_dict()
        if self.head_input != "debiased":  # a reader of format 1 would give the head the wrong input
            settings["format_version"] = max(self.format_version, 2)
        return settings

    @property
    def outputs_per_label(self) -> int:
        """How many of the head's outputs add up to one label's probability."""
        return math.prod(len(entry["values"]) for entry in self.confounders) if self.head == "group" else 1
