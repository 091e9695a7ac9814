"""The settings of a PRIFT text classifier."""

import math
from dataclasses import field
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .formats import check_format

FORMAT_VERSION = 1


class PriftConfig(PreTrainedConfig):
    """Configuration of `PriftForSequenceClassification`. `hf_debias.fit` fills it in.

    Args:
        format_version: Version of the saved format. A newer one than this code knows is refused.
        encoder_config: The text encoder's own configuration.
        encoder_name: The encoder's Hub id, or None if it came from a local folder.
        pooling: How token states become one vector, in sentence-transformers' terms. Several are concatenated.
        pooling_skip_tokens: Leading tokens left out of the pooling, for encoders that exclude their prefix.
        dense_layers: Layers after the pooling, each with `in_features`, `out_features`, `bias` and `activation`.
        confounders: One entry per confounder: its `name`, its `values` and the `strength` λ of its projection.
        projection: "stratum" projects a text along the prototype of its own confounder value (the paper's Eq. 4).
            "contrast" projects every text along the same directions, which is an affine map.
        head: "group" has one output per label and combination of confounder values (Eq. 11), "label" one per label.
        prompts: The prompts file that the model was fitted with.
        text_columns: The one or two columns that it read its texts from.
        fit_settings: A record of how it was fitted. Predicting does not use it.
    """

    model_type = "prift"
    sub_configs_defaults: ClassVar = {"encoder_config": SubConfigSpec(config_class=AutoConfig, model_type="bert")}
    keys_to_ignore_at_inference: ClassVar = ["embeddings"]

    format_version: int = FORMAT_VERSION
    encoder_config: Any = None
    encoder_name: str | None = None
    pooling: list[str] = field(default_factory=lambda: ["mean"])
    pooling_skip_tokens: int = 0
    dense_layers: list[dict[str, Any]] = field(default_factory=list)
    confounders: list[dict[str, Any]] = field(default_factory=list)
    projection: str = "contrast"
    head: str = "label"
    prompts: dict[str, Any] = field(default_factory=dict)
    text_columns: list[str] = field(default_factory=lambda: ["text"])
    fit_settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self, **kwargs: Any) -> None:
        check_format(self.format_version, FORMAT_VERSION)
        if self.projection not in ("stratum", "contrast"):
            raise ValueError(f"projection must be 'stratum' or 'contrast', not {self.projection!r}.")
        if self.head not in ("group", "label"):
            raise ValueError(f"head must be 'group' or 'label', not {self.head!r}.")
        super().__post_init__(**kwargs)

    def get_text_config(self, *args: Any, **kwargs: Any) -> Any:
        """The config that holds the vocabulary's size."""
        return self.encoder_config

    @property
    def embedding_size(self) -> int:
        """Width of the pooled embedding."""
        if self.dense_layers:
            return self.dense_layers[-1]["out_features"]
        return self.encoder_config.hidden_size * len(self.pooling)

    @property
    def outputs_per_label(self) -> int:
        """How many of the head's outputs add up to one label's probability."""
        return math.prod(len(entry["values"]) for entry in self.confounders) if self.head == "group" else 1
