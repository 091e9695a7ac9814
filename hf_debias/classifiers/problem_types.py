"""Telling a multi-label model whose config does not say so. Read with a softmax, it would flag every harmless text."""

from typing import Any

from torch import Tensor

from hf_debias.errors import InputError

PLAIN_TEXTS = [("Thank you, see you on Tuesday.",), ("The train leaves at noon.",), ("I have added the second table.",)]
# Training with a softmax leaves the logits' level near zero, and the winner above it. Here their sigmoids sum to 0.05.
_NO_TO_ALL = -3.0


def is_unstated(config: Any) -> bool:
    """Whether transformers has to guess that the outputs are classes to pick one from."""
    return config.problem_type is None and config.num_labels > 1


def check_stated_activation(name: str, config: Any, pipeline: Any = None) -> None:
    """Refuse a sigmoid that is only named in places that `problem_type` overrules, or that do not get saved."""
    options = getattr(pipeline, "_postprocess_params", {})
    functions = options.get("function_to_apply"), getattr(config, "function_to_apply", None)
    if is_unstated(config) and any("sigmoid" in str(each).lower() for each in functions):
        raise _unstated_error(name, "is set to apply a sigmoid")


def check_plain_logits(name: str, logits: Tensor) -> None:
    """Refuse a model of unstated type whose logits [n, labels] for the `PLAIN_TEXTS` say no to every label."""
    if (logits.logsumexp(1) < _NO_TO_ALL).all():
        raise _unstated_error(name, "says no to all its labels for plain texts")


def _unstated_error(name: str, sign: str) -> InputError:
    return InputError(
        f"{name} {sign}, as a multi-label model does, but its config has no problem_type, so it would be read with a "
        'softmax. Add "problem_type": "multi_label_classification" to its config.json, or pass that to '
        'from_pretrained. If it does pick one class, write "single_label_classification".'
    )
