"""Make `private=True` hold when transformers' own code pushes a model of ours, or a part of one.

That code ignores `private` for a repository that exists, and has no hook. Its other calls pass through untouched.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import wrapt

Arguments = dict[str, Any]
Destination = tuple[str, Any] | None
"""The repository and the token, if a call should upload something of ours in private."""


def guard_private_pushes() -> None:
    """Wrap each class that can push, as soon as it is imported."""
    part = {"push_to_hub": _pushed_part, "save_pretrained": _saved_part}
    for module, kind, methods in (
        ("modeling_utils", "PreTrainedModel", part),
        ("pipelines.base", "Pipeline", {"push_to_hub": _pushed_part}),
        ("configuration_utils", "PreTrainedConfig", part),
        ("tokenization_utils_base", "PreTrainedTokenizerBase", part),
        ("image_processing_base", "ImageProcessingMixin", part),
        ("trainer", "Trainer", dict.fromkeys(("init_hf_repo", "push_to_hub"), _trained_model)),
    ):
        wrapt.register_post_import_hook(partial(_wrap, kind, methods), f"transformers.{module}")


def trainer_repo(trainer: Any) -> str:
    """The repository that a `Trainer` pushes to."""
    return trainer.hub_model_id or trainer.args.hub_model_id or Path(trainer.args.output_dir).absolute().name


def _wrap(kind: str, methods: Mapping[str, Callable[[Any, Arguments], Destination]], module: ModuleType) -> None:
    for name, destination in methods.items():
        wrapt.wrap_function_wrapper(module, f"{kind}.{name}", partial(_guarded, destination))


def _guarded(
    destination: Callable[[Any, Arguments], Destination], wrapped: Any, owner: Any, args: Any, kwargs: Arguments
) -> Any:
    if found := destination(owner, dict(zip(inspect.signature(wrapped).parameters, args, strict=False)) | kwargs):
        from hf_debias.hub.uploads import open_repo, uploading

        with uploading(found[0]):
            open_repo(found[0], token=found[1], private=True, revision=None)
    return wrapped(*args, **kwargs)


def _pushed_part(part: Any, given: Arguments) -> Destination:
    return (given["repo_id"], given.get("token")) if given.get("private") and _is_ours(part) else None


def _saved_part(part: Any, given: Arguments) -> Destination:
    if not given.get("push_to_hub"):
        return None
    return _pushed_part(part, {"repo_id": Path(given["save_directory"]).name} | given)


def _trained_model(trainer: Any, given: Arguments) -> Destination:
    private = trainer.args.hub_private_repo if given.get("private") is None else given["private"]
    if private and trainer.is_world_process_zero() and _is_ours(trainer):
        return trainer_repo(trainer), given.get("token") or trainer.args.hub_token
    return None


def _is_ours(part: Any) -> bool:
    from hf_debias.models.portable import PortableModel
    from hf_debias.models.tokenization_prift import PriftTokenizer

    config = getattr(getattr(part, "model", part), "config", part)  # a repaired stock model's has the settings too
    return (
        hasattr(config, "fit_settings")
        or isinstance(part, PriftTokenizer)
        or any(part is each for each in PortableModel.preprocessors)
    )
