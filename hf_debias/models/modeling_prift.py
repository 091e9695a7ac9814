"""The PRIFT text classifier: encoder, centered projection, linear head."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, AutoModel, AutoModelForTextEncoding, PreTrainedModel
from transformers.utils import can_return_tuple

from .configuration_prift import PriftConfig
from .hub_files import optional_file  # noqa: F401
from .modeling_debiased import DebiasedClassifier, PriftOutput
from .pooling import Pooler
from .portable import PortableModel  # noqa: F401
from .projection import CenteredProjection  # noqa: F401
from .tokenization_prift import PriftTokenizer


def encoder_class(encoder_config: Any) -> Any:
    """The Auto class that builds a text encoder, which for T5 means leaving out the decoder."""
    return AutoModelForTextEncoding if type(encoder_config) in MODEL_FOR_TEXT_ENCODING_MAPPING else AutoModel


def drop_own_pooler(encoder: nn.Module) -> None:
    """Remove the weights of BERT's pooler, which is unused here. Unused weights break distributed training."""
    if getattr(encoder, "pooler", None) is not None:
        encoder.pooler = nn.Identity()


def embed(encoder: nn.Module, pooler: Pooler, tokens: dict[str, Tensor]) -> Tensor:
    """Eq. 1: tokens to unit embeddings [n, d]."""
    states = encoder(**tokens)[0]
    if pooler.token is not None:
        return pooler(states, (tokens["input_ids"] == pooler.token).long())
    return pooler(states, tokens.get("attention_mask", torch.ones_like(tokens["input_ids"])))


class PriftForSequenceClassification(DebiasedClassifier):
    """A text classifier whose embeddings are debiased by a centered projection. `hf_debias.fit` makes one.

    It predicts from the text alone. Its `tokenizer` is saved and loaded with it.
    """

    config_class = PriftConfig
    task_auto_class = "AutoModelForSequenceClassification"
    preprocessor_name = "tokenizer"
    preprocessor_file = "tokenizer_config.json"

    def __init__(self, config: PriftConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        if encoder is None:
            encoder = encoder_class(config.encoder_config).from_config(config.encoder_config)
        drop_own_pooler(encoder)
        self.encoder = encoder
        self.pooler = Pooler(config.pooling, config.pooling_skip_tokens, config.dense_layers, config.pooled_token)
        self._add_head()
        self.tokenizer: PriftTokenizer | None = None
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **kwargs: Any,
    ) -> PriftOutput:
        """Classify tokenized texts."""
        given = {"input_ids": input_ids, "attention_mask": attention_mask, "token_type_ids": token_type_ids}
        tokens = {name: tensor for name, tensor in given.items() if tensor is not None}
        return self.classify(embed(self.encoder, self.pooler, tokens), labels)

    def get_input_embeddings(self) -> nn.Module:
        """The encoder's token embeddings."""
        return self.encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        """Replace the encoder's token embeddings."""
        self.encoder.set_input_embeddings(value)

    @classmethod
    def load_preprocessor(cls, name: Any, **hub_arguments: Any) -> PriftTokenizer:
        """Load the tokenizer."""
        return PriftTokenizer.from_pretrained(name, **hub_arguments)
