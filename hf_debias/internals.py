"""All that we need of transformers, evaluate and torch beyond their public interfaces. Nothing here imports them.

tests/test_internals.py checks `PRIVATE_PARTS` against the installed versions. What a library documents for subclasses,
such as `_init_weights` and `_compute`, counts as public.
"""

from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

# Where each part is, and the words of its source that we rely on.
PRIVATE_PARTS = {
    "transformers:Trainer._get_dataloader": ("dataset", "description", "batch_size", "sampler_fn", "is_training"),
    "transformers:Trainer._remove_unused_columns": ("dataset", "description"),
    "transformers:Trainer._get_collator_with_removed_columns": ("data_collator",),
    "transformers:Trainer._push_from_checkpoint": ("checkpoint_folder",),
    "transformers:Trainer.save_model": ("_internal_call",),
    "evaluate:Evaluator.compute_metric": ("metric_inputs", "METRIC_KWARGS"),  # wrapped in hub/evaluate_hooks.py
    "evaluate:Evaluator.prepare_pipeline": ("transformers",),
    "evaluate:CombinedEvaluations.compute": ("evaluation_modules",),
    "transformers:PreTrainedModel.save_pretrained": ("_hf_peft_config_loaded",),
    "transformers:Pipeline.__call__": ("_preprocess_params",),
    "evaluate.loading:load": ("evaluation_module_factory",),
    "transformers.initialization": ("_is_hf_initialized",),  # encoders/sentences.py, which is only slower without it
    "transformers:PreTrainedConfig": ("_attn_implementation",),  # encoders/packing.py
    # encoders/linears.py calls oneDNN as torch's compiler does.
    "torch._inductor.fx_passes.mkldnn_fusion": ("_linear_pointwise", "_reorder_linear_weight"),
    "torch._inductor.fx_passes.quantization": ("qlinear_pointwise",),  # and so does encoders/int8.py
    # models/ travels without this file, so it uses these itself.
    "transformers.pipelines.base:load_model": ("_from_pipeline",),
    "transformers:PreTrainedModel": ("_supports_sdpa", "_supports_flash_attn", "_keep_in_fp32_modules_strict"),
    "transformers:PreTrainedConfig.__post_init__": ("_name_or_path",),
}

_Trainer: Any = object


class TrainerInternals(_Trainer):
    """Stands before `Trainer` among a class's bases, and hands its private steps to that class.

    `Trainer`'s public loader methods would have us build the whole loader, and follow each new option for it. And it
    has no public way to leave a file out of a checkpoint's upload. The class defines:

    - `_row_wrapper(dataset)`: a function that wraps the rows, or None to leave them;
    - `_training_sampler(stock, batch_size)`: the sampler, given a function that makes `Trainer`'s;
    - `_wrap_collator(collate)`;
    - `_upload_checkpoint(folder)`.
    """

    def _get_dataloader(
        self, dataset: Any, description: str, batch_size: int, sampler_fn: Any, is_training: bool = False, **rest: Any
    ) -> Any:
        from datasets import Dataset

        if (wrap := self._row_wrapper(dataset)) is not None:
            stock = partial(sampler_fn, dataset)
            sampler = self._training_sampler(stock, batch_size) if is_training else stock()
            if isinstance(dataset, Dataset):  # Trainer will not know a wrapped one
                dataset = self._remove_unused_columns(dataset, description=description)
            dataset, sampler_fn = wrap(dataset), lambda _: sampler
        return super()._get_dataloader(dataset, description, batch_size, sampler_fn, is_training=is_training, **rest)

    def _get_collator_with_removed_columns(self, *args: Any, **kwargs: Any) -> Any:
        return self._wrap_collator(super()._get_collator_with_removed_columns(*args, **kwargs))

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        self._upload_checkpoint(Path(checkpoint_folder))

    def _save_without_pushing(self, folder: Path) -> None:
        super().save_model(str(folder), _internal_call=True)


def pipeline_options(pipeline: Any) -> dict[str, Any]:
    """The options for reading an input that a pipeline was made with, such as its candidate labels."""
    return dict(pipeline._preprocess_params)


def redirect_metrics(loading: ModuleType, redirect: Callable[[str], str]) -> None:
    """Have `evaluate.loading` pass each metric's path through `redirect`, since it has no plug-in hook."""
    find_module = loading.evaluation_module_factory  # `load` and `combine` both look it up on each call

    @wraps(find_module)
    def find_redirected(path: str, *args: Any, **kwargs: Any) -> Any:
        return find_module(redirect(path), *args, **kwargs)

    vars(loading)["evaluation_module_factory"] = find_redirected
