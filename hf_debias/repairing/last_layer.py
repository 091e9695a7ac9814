"""The linear layer that gives a classifier's logits: finding it, and changing it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from hf_debias.classifiers.classifier import Classifier
from hf_debias.classifiers.source import is_stock
from hf_debias.encoders.runner import can_copy
from hf_debias.encoders.settings import using_precision
from hf_debias.errors import InputError, first_line
from hf_debias.models.modeling_debiased import DebiasedClassifier
from hf_debias.models.modeling_doublecca import DoubleCCAForImageClassification, label_logits
from hf_debias.solvers.ridge import Spectrum
from hf_debias.solvers.rows import Rows, per_row

_TRIAL_ROWS = 4


@dataclass(frozen=True)
class LastLayer:
    """The layer at `path` in a classifier that is ours to change.

    Label i scores as the best of `sizes[i]` consecutive classes. Each class has `repeats` outputs, one for each group
    or context, which a model of ours pools in its own way.
    """

    classifier: Classifier
    path: str
    sizes: list[int]
    repeats: int = 1
    merged_adapter: bool = False

    @classmethod
    @using_precision("float32")  # the proof allows for no rounding
    def of(cls, classifier: Classifier, inputs: Sequence[Any]) -> "LastLayer":
        """Find the layer, and prove it on a few `inputs`. A model that came loaded is copied, and left alone."""
        _check_kind(classifier)
        if classifier.source.model is not None:
            classifier = replace(classifier, model=copy.deepcopy(classifier.model).eval())
        model, one_each = classifier.model, [1] * len(classifier.labels)
        merged = _merge_adapter(model, classifier.name)
        if isinstance(model, DebiasedClassifier):
            return cls(classifier, "classifier", one_each, model.config.outputs_per_label)
        if classifier.encoder is not None:
            return cls(classifier, "class_head", model.config.kinds_per_label or one_each, model.config.num_contexts)
        trial = _readable(classifier, inputs)
        for path, layer in reversed(list(model.named_modules())):
            found = cls(classifier, path, one_each, merged_adapter=merged)
            if _is_linear(layer) and len(layer.weight) == len(one_each) and found._explains(*trial):
                return found
        raise InputError(
            f"The logits of {classifier.name} do not come from one linear layer, and that layer is what repair fits "
            "anew. To train another head on this model, use fit."
        )

    @property
    def layer(self) -> Any:
        """The module itself."""
        return self.classifier.model.get_submodule(self.path)

    def features(self, inputs: Sequence[Any], description: str | None = None) -> tuple[Rows, dict[int, str]]:
        """The layer's inputs [n, d], through the cache, and by row why an input could not be read."""
        return self.classifier.features(inputs, self.path, description)

    def logits(self, features: Rows) -> Tensor:
        """The model's logits [n, labels], with the weights that the layer has now."""
        outputs, model = self._outputs(features), self.classifier.model
        if isinstance(model, DoubleCCAForImageClassification):
            return label_logits(outputs, self.sizes, model.config.context_temperature)
        return outputs.logsumexp(2)

    def anchor(self, features: Rows) -> Tensor:
        """The logits [n, labels] that `rescale` starts from: the model's own, but with repeats averaged.

        A model pools them in a way that would neither scale nor add up.
        """
        return label_logits(self._outputs(features).mean(2, keepdim=True), self.sizes)

    @torch.no_grad()
    def rescale(self, scale: Tensor) -> None:
        """Make the logits the `anchor` times `scale` [labels]."""
        scale = scale.repeat_interleave(torch.tensor(self.sizes))
        for own in (self.layer.weight, self.layer.bias):
            if own is not None:
                averaged = own.float().cpu().reshape(len(scale), self.repeats, -1).mean(1)
                own.copy_((averaged * scale[:, None]).repeat_interleave(self.repeats, 0).view_as(own))

    @torch.no_grad()
    def add(self, weight: Tensor, bias: Tensor, features: Rows) -> None:
        """Add `weight` [labels, d] and `bias` [labels]. Typical `features` serve a layer that has no bias."""
        if self.layer.bias is None:
            weight = weight + bias[:, None] * constant_weights(features)
        for own, added in ((self.layer.weight, weight), (self.layer.bias, bias)):
            if own is not None:
                added = added.repeat_interleave(torch.tensor(self.sizes) * self.repeats, 0)
                own.copy_(own.float().cpu() + added.view(own.shape))

    def _outputs(self, features: Rows) -> Tensor:
        """[n, classes, repeats]."""
        weight = self.layer.weight.detach().flatten(1).float().cpu()
        bias = None if self.layer.bias is None else self.layer.bias.detach().float().cpu()
        outputs = per_row(features, lambda block: nn.functional.linear(block, weight, bias))
        return outputs.unflatten(1, (-1, self.repeats))

    def _explains(self, inputs: list[Any], logits: Tensor) -> bool:
        """Whether the model's `logits` are this layer's outputs."""
        try:
            features, problems = self.classifier.trial(inputs, self.path)
        except (IndexError, RuntimeError, ValueError):  # the layer's output is not the model's last word
            return False
        tolerance = max(1e-4, 8 * torch.finfo(self.layer.weight.dtype).eps) * (1 + float(logits.abs().max()))
        return not problems and torch.allclose(self.logits(features), logits, rtol=0, atol=tolerance)


def constant_weights(features: Rows) -> Tensor:
    """Weights [d] whose product with features [n, d] is as near to 1 as can be."""
    spectrum = Spectrum.of(features)
    ridge = 0.1 * spectrum.variances[min(1, len(spectrum.variances) - 1) :].mean().clamp(min=1e-6)
    weights = (spectrum.axes @ spectrum.mean / (spectrum.variances + ridge)) @ spectrum.axes
    return weights / (weights @ spectrum.mean).clamp(min=1e-12)


def _check_kind(classifier: Classifier) -> None:
    model, name = classifier.model, classifier.name
    if classifier.is_regression:
        raise InputError(f"{name} predicts a number, not a class, and repair is for classifiers.")
    if not can_copy(model):
        raise InputError(f"{name} is quantised or spread over devices. Give its folder or Hub id in full precision.")
    if classifier.encoder is None and not is_stock(model) and not hasattr(model, "get_base_model"):
        raise InputError(f"{name} has code of its own, which a repaired folder would lack. Choose a stock model.")


def _is_linear(layer: nn.Module) -> bool:
    return type(layer).__name__ == "Linear" or (isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1))


def _readable(classifier: Classifier, inputs: Sequence[Any]) -> tuple[list[Any], Tensor]:
    """The first few inputs that can be read, with their logits."""
    for start in range(0, len(inputs), _TRIAL_ROWS):
        trial = inputs[start : start + _TRIAL_ROWS]
        logits, problems = classifier.trial(trial)
        if rows := [row for row in range(len(trial)) if row not in problems]:
            if not logits[rows].isfinite().all():
                raise InputError(f"{classifier.name} gives NaN scores, so it predicts nothing. Check its weights.")
            return [trial[row] for row in rows], logits[rows]
    raise InputError(f"{classifier.name} can read none of the rows. {problems[0]}")


def _merge_adapter(model: Any, name: str) -> bool:
    """Merge in place, and say if there was an adapter. `merge_and_unload` serves only a model that peft wrapped."""
    if not getattr(model, "peft_config", None):
        return False
    try:
        if hasattr(model, "get_base_model"):
            raise NotImplementedError("it learns prompts, and no weights")
        _merge_children(model)
    except (NotImplementedError, TypeError, ValueError) as error:
        raise InputError(
            f"The adapter of {name} cannot be merged into its base model ({first_line(error)}), so it cannot be "
            "repaired. LoRA adapters can."
        ) from error
    del model.peft_config
    model._hf_peft_config_loaded = False  # else save_pretrained looks for an adapter to save
    return True


def _merge_children(module: nn.Module) -> None:
    child: Any
    for name, child in module.named_children():
        if hasattr(child, "unload_and_optionally_merge_module"):
            child = child.unload_and_optionally_merge_module(merge=True, safe_merge=False, adapter_names=None)
        elif hasattr(child, "base_layer"):
            child.merge()
            child = child.get_base_layer()
        module.add_module(name, child)
        _merge_children(child)
