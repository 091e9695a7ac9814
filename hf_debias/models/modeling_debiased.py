"""All that follows the encoder in PRIFT's text and image classifiers: centered projection, linear head."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput

from .portable import PortableModel, hub_arguments_in
from .projection import CenteredProjection

MULTI_LABEL = "multi_label_classification"


@dataclass
class PriftOutput(ModelOutput):
    """`logits` [n, labels], the debiased `embeddings` [n, d], and the cross-entropy `loss` if labels were given."""

    loss: Tensor | None = None
    logits: Tensor = None  # type: ignore[assignment]  # ModelOutput wants a default for every field
    embeddings: Tensor = None  # type: ignore[assignment]


def label_logits(outputs: Tensor, num_labels: int) -> Tensor:
    """Head outputs [n, labels x k] to logits [n, labels], so that a label's probability is the sum of its groups'."""
    return outputs.unflatten(-1, (num_labels, -1)).logsumexp(-1)


class DebiasedClassifier(PortableModel):
    """A subclass builds its encoder, calls `_add_head`, and hands the encoder's embeddings to `classify`."""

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

    # Set by hf_debias to a function that returns its module for starting from a plain encoder.
    untrained: ClassVar[Callable[[], Any] | None] = None

    label_prototypes: Tensor
    confounder_prototypes: Tensor

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a saved model. Given a plain encoder and `num_labels`, start a new one for the Trainer."""
        name, hub_arguments = pretrained_model_name_or_path, hub_arguments_in(kwargs)
        if DebiasedClassifier.untrained and kwargs.get("config") is None:
            saved = cls.config_class.get_config_dict(name, **hub_arguments)[0]
            if saved and saved.get("model_type") != cls.config_class.model_type:
                options = {key: value for key, value in kwargs.items() if key not in hub_arguments}
                return DebiasedClassifier.untrained().around_encoder(cls, name, hub_arguments, **options)
        return super().from_pretrained(name, *args, **kwargs)

    def classify(self, embeddings: Tensor, labels: Tensor | None = None) -> PriftOutput:
        """Classify the encoder's unit embeddings [n, d]: everything after the encoder, in float32."""
        with torch.autocast(embeddings.device.type, enabled=False):
            debiased = self.debias(embeddings.float())
            features = embeddings if self.config.head_input == "encoder" else debiased
            logits = label_logits(self.classifier(features.to(self.classifier.weight.dtype)), self.config.num_labels)
            loss = None if labels is None else self._loss(logits.float(), labels)
        return PriftOutput(loss=loss, logits=logits.float(), embeddings=debiased)

    def _loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.config.problem_type == MULTI_LABEL:
            return nn.functional.binary_cross_entropy_with_logits(logits, labels.float())
        return nn.functional.cross_entropy(logits, labels)

    def _add_head(self) -> None:
        config, width = self.config, self.config.embedding_size
        sizes = [len(confounder["values"]) for confounder in config.confounders]
        strengths = [confounder["strength"] for confounder in config.confounders]
        self.debias = CenteredProjection(sizes, strengths, width, routed=config.projection == "stratum")
        self.classifier = nn.Linear(width, config.num_labels * config.outputs_per_label)
        self.register_buffer("label_prototypes", torch.zeros(config.num_labels, width))
        self.register_buffer("confounder_prototypes", torch.zeros(sum(sizes), width))

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if module is self or module is self.debias:
            for buffer in module.buffers(recurse=False):
                nn.init.zeros_(buffer)  # transformers makes this spare what it has loaded
