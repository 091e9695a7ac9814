"""The PRIFT text classifier: encoder, centered projection, linear head."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, AutoModel, AutoModelForTextEncoding, PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput, can_return_tuple

from .configuration_prift import PriftConfig
from .pooling import Pooler
from .portable import PortableModel
from .projection import CenteredProjection
from .tokenization_prift import PriftTokenizer


@dataclass
class PriftOutput(ModelOutput):
    """`logits` [n, labels], the debiased `embeddings` [n, d], and the cross-entropy `loss` if labels were given."""

    loss: Tensor | None = None
    logits: Tensor = None  # type: ignore[assignment]  # ModelOutput wants a default for every field
    embeddings: Tensor = None  # type: ignore[assignment]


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
    return pooler(states, tokens.get("attention_mask", torch.ones_like(tokens["input_ids"])))


def label_logits(outputs: Tensor, num_labels: int) -> Tensor:
    """Head outputs [n, labels x k] to logits [n, labels], so that a label's probability is the sum of its groups'."""
    return outputs.unflatten(-1, (num_labels, -1)).logsumexp(-1)


class PriftForSequenceClassification(PortableModel):
    """A text classifier whose embeddings are debiased by a centered projection. `hf_debias.fit` makes one.

    It predicts from the text alone. Its `tokenizer` is saved and loaded with it.
    """

    config_class = PriftConfig
    task_auto_class = "AutoModelForSequenceClassification"
    preprocessor_name = "tokenizer"
    preprocessor_file = "tokenizer_config.json"
    base_model_prefix = "prift"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False
    _supports_sdpa = True
    _supports_flash_attn = True
    # The differences that matter between embeddings are too small for half precision.
    _keep_in_fp32_modules_strict: ClassVar = [
        "debias.directions",
        "debias.anchors",
        "debias.router_",
        "classifier.",
        "_prototypes",
    ]

    def __init__(self, config: PriftConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        if encoder is None:
            encoder = encoder_class(config.encoder_config).from_config(config.encoder_config)
        drop_own_pooler(encoder)
        sizes = [len(confounder["values"]) for confounder in config.confounders]
        strengths = [confounder["strength"] for confounder in config.confounders]
        width = config.embedding_size

        self.encoder = encoder
        self.pooler = Pooler(config.pooling, config.pooling_skip_tokens, config.dense_layers)
        self.debias = CenteredProjection(sizes, strengths, width, routed=config.projection == "stratum")
        self.classifier = nn.Linear(width, config.num_labels * config.outputs_per_label)
        self.register_buffer("label_prototypes", torch.zeros(config.num_labels, width))
        self.register_buffer("confounder_prototypes", torch.zeros(sum(sizes), width))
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

    def classify(self, embeddings: Tensor, labels: Tensor | None = None) -> PriftOutput:
        """Classify the encoder's unit embeddings [n, d]: everything after the encoder, in float32."""
        with torch.autocast(embeddings.device.type, enabled=False):
            debiased = self.debias(embeddings.float())
            logits = label_logits(self.classifier(debiased.to(self.classifier.weight.dtype)), self.config.num_labels)
            loss = None if labels is None else nn.functional.cross_entropy(logits.float(), labels)
        return PriftOutput(loss=loss, logits=logits.float(), embeddings=debiased)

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

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        for buffer in module.buffers(recurse=False):
            init.zeros_(buffer)
