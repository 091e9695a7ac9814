"""The settings of a PRIFT text classifier."""

from dataclasses import field
from typing import Any, ClassVar

from transformers import AutoConfig

from .configuration_debiased import DebiasedConfig
from .formats import any_config


class PriftConfig(DebiasedConfig):
    """Configuration of `PriftForSequenceClassification`. `hf_debias.fit` fills it in.

    Args:
        encoder_config: The text encoder's own configuration.
        pooling: How token states become one vector, in sentence-transformers' terms. Several are concatenated.
        pooling_skip_tokens: Leading tokens left out of the pooling, for encoders that exclude their prefix.
        dense_layers: Layers after the pooling, each with `in_features`, `out_features`, `bias` and `activation`.
        pooled_token: Since format 3, the id of the one token that is pooled: the mask between the texts of a pair.
        text_columns: The one or two columns that it read its texts from.
        kwargs: Those of `DebiasedConfig`.
    """

    model_type = "prift"
    sub_configs: ClassVar = {"encoder_config": AutoConfig}
    sub_configs_defaults: ClassVar = {"encoder_config": any_config("bert")}

    encoder_config: Any = None
    pooling: list[str] = field(default_factory=lambda: ["mean"])
    pooling_skip_tokens: int = 0
    dense_layers: list[dict[str, Any]] = field(default_factory=list)
    pooled_token: int | None = None
    text_columns: list[str] = field(default_factory=lambda: ["text"])

    def __post_init__(self, **kwargs: Any) -> None:
        if self.encoder_config is None:
            self.encoder_config = {"model_type": "bert"}
        super().__post_init__(**kwargs)

    def to_dict(self) -> dict[str, Any]:
        """The settings, as they are saved."""
        settings = super().to_dict()
        if self.pooled_token is None:  # as in format 2, by whose settings fine-tuning checkpoints are found
            del settings["pooled_token"]
        else:  # a reader of format 2 would pool all tokens
            settings["format_version"] = max(self.format_version, 3)
        return settings

    def get_text_config(self, *args: Any, **kwargs: Any) -> Any:
        """The config that holds the vocabulary's size."""
        return self.encoder_config

    @property
    def embedding_size(self) -> int:
        """Width of the pooled embedding."""
        if self.dense_layers:
            return self.dense_layers[-1]["out_features"]
        return self.encoder_config.hidden_size * len(self.pooling)
