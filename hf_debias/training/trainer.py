"""A `transformers.Trainer` that trains for the worst group."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import TrainerCallback, TrainingArguments
from transformers.trainer_pt_utils import LengthGroupedSampler

from hf_debias.errors import InputError, warn
from hf_debias.training.arguments import GAPS, GroupRobustTrainingArguments
from hf_debias.training.checkpoints import last_whole_checkpoint
from hf_debias.training.evaluation import PredictionLog
from hf_debias.training.groups import TrainingGroups, check_class_order, label_names, read_training_groups
from hf_debias.training.rows import (
    ROW_NUMBER,
    NumberedRows,
    NumberingCollator,
    group_names,
    read_column,
    read_group_cells,
    without_groups,
)
from hf_debias.training.sampler import GroupBalancedSampler, RepeatableLengthSampler
from hf_debias.training.sharing import SharingTrainer
from hf_debias.training.trainer_loss import TrainerLoss


class GroupRobustTrainer(SharingTrainer):
    """A drop-in `Trainer` for classifiers of text or images, multi-label and PEFT models included.

    It takes `Trainer`'s arguments. The data sets need a group column (see `GroupRobustTrainingArguments`), which
    reaches the loss and the metrics but never the collator or the model. It may have blanks. Training logs each group's
    loss and weight. Evaluation adds `worst_group_accuracy` and the other figures of `hf_debias.audit` to those of
    `compute_metrics`. A `compute_loss_func` must return one loss per row.
    """

    loss_is_scaled_for_ga = True

    def __init__(self, model: Any = None, args: TrainingArguments | None = None, *rest: Any, **kwargs: Any) -> None:
        super().__init__(model, _with_group_defaults(args), *rest, **kwargs)
        self.label_names: list[str] = [name for name in self.label_names if name != self.args.group_column]
        if self.compute_loss_func is not None and self.args.objective == "logit_adjusted":
            raise InputError("The objective 'logit_adjusted' is a loss of its own. Drop it, or compute_loss_func.")
        # This is how versions that do not know `loss_is_scaled_for_ga` are kept from dividing the loss.
        self.model_accepts_loss_kwargs = True
        self.add_callback(_SetEpoch)
        self._objective: TrainerLoss | None = None
        self._groups: TrainingGroups | None = None
        self._resumed = False
        self._predictions = PredictionLog()
        self._evaluated_rows: Tensor | None = None
        self._start_objective()

    @property
    def group_weights(self) -> dict[str, float]:
        """Each training group's present share of the objective, by "label/value"."""
        return {} if self._objective is None else self._objective.weights

    def _start_objective(self) -> None:
        if self.train_dataset is not None:
            add_up = partial(self.accelerator.reduce, reduction="sum")
            self._objective = TrainerLoss(self._training_groups(), self.args, add_up)

    def _training_groups(self) -> TrainingGroups:
        dataset, column = self.train_dataset, self.args.group_column
        self._groups = self._groups_of(dataset) or read_training_groups(dataset, column, label_names(self.model))
        return self._groups

    def _groups_of(self, dataset: Any) -> TrainingGroups | None:
        """Groups that were read already. That can take a pass over all rows, images and all."""
        return self._groups if self._groups and self._groups.describe(dataset, self.args.group_column) else None

    # Data

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        """`Trainer`'s loader, but always over all of these rows."""
        with _all_rows(self.args):
            return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        """`Trainer`'s loader, but always over all of these rows."""
        with _all_rows(self.args):
            return super().get_test_dataloader(test_dataset)

    def _row_wrapper(self, dataset: Any) -> Callable[[Any], NumberedRows] | None:
        check_class_order(dataset, label_names(self.model))
        groups = self._groups_of(dataset)
        cells = groups.cells if groups else read_group_cells(dataset, self.args.group_column)
        return None if cells is None else partial(NumberedRows, group_cells=cells)

    def _wrap_collator(self, collate: Callable[[list[Any]], Any]) -> NumberingCollator:
        return NumberingCollator(collate, self.args.group_column)

    def _training_sampler(self, stock: Callable[[], Any], batch_size: int) -> Any:
        args = self.args
        seed = args.seed if args.data_seed is None else args.data_seed
        if not args.balanced_sampling:
            sampler = stock()
            must_repeat = self._resumed or args.save_strategy != "no" or args.world_size > 1
            by_length = isinstance(sampler, LengthGroupedSampler)
            return RepeatableLengthSampler(sampler, seed) if by_length and must_repeat else sampler
        lengths = None
        if args.train_sampling_strategy == "group_by_length":
            lengths = read_column(self.train_dataset, [args.length_column_name]) or [
                len(tokens) for tokens in read_column(self.train_dataset, ["input_ids"]) or ()
            ]
        groups = self._training_groups()
        window = batch_size * args.gradient_accumulation_steps * args.world_size
        return GroupBalancedSampler(
            groups.ids, seed, lengths=lengths or None, window=window, blank_share=groups.blank_weight
        )

    # Training

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Train as `Trainer` does, from uniform group weights or those of the checkpoint."""
        self._start_objective()
        if self.args.eval_strategy != "no" or self.args.metric_for_best_model:
            self._check_evaluation_groups()
        self._note_training(self.args.objective)
        if resume_from_checkpoint is True:
            resume_from_checkpoint = last_whole_checkpoint(Path(self.args.output_dir))
        self._resumed = bool(resume_from_checkpoint)
        self._restore_weights(resume_from_checkpoint)
        try:
            output = super().train(resume_from_checkpoint, *args, **kwargs)
        finally:
            self._groups = None  # the rows may be changed in place before another round
        if self.args.load_best_model_at_end:
            self._restore_weights(self.state.best_model_checkpoint)
        return output

    def _check_evaluation_groups(self) -> None:
        column, wanted = self.args.group_column, self.args.metric_for_best_model or ""
        if self.compute_metrics is None and wanted.endswith(("worst_group_accuracy", *GAPS)):
            sets = self.eval_dataset.values() if isinstance(self.eval_dataset, dict) else [self.eval_dataset]
            if not any(any(group_names(read_group_cells(each, column) or [])) for each in sets):
                raise InputError(f"{wanted} needs an eval_dataset with a column {column!r} that has values. Add it.")

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device) -> Any:
        """Fetch an optimizer step's batches, and count their groups."""
        batches, num_items = super().get_batch_samples(epoch_iterator, num_batches, device)
        if batches and self._objective is not None:
            self._objective.begin_step(torch.cat([batch[ROW_NUMBER] for batch in batches]))
        return batches, num_items

    def training_step(self, *args: Any, **kwargs: Any) -> Tensor:
        """Back-propagate one batch. After a step's last batch, update the group weights."""
        loss = super().training_step(*args, **kwargs)
        if self.accelerator.sync_gradients and self._objective is not None:
            self._objective.end_step()
        return loss

    def compute_loss(
        self, model: nn.Module, inputs: Mapping[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        """The objective in training, and the plain mean loss in evaluation."""
        features = without_groups(inputs, self.args.group_column)
        labels = features["labels"] if self.compute_loss_func is None else features.pop("labels")
        outputs = model(**features)
        if model.training and ROW_NUMBER in inputs and self._objective is not None:
            rows = inputs[ROW_NUMBER]
            # Gradients are averaged over the processes, and the parts of the objective have to add up.
            loss = self._objective.loss(self._row_losses(outputs, labels, rows), rows) * self.args.world_size
        else:
            loss = self._row_losses(outputs, labels).mean()
        if not return_outputs:
            return loss
        logits = _logits_of(outputs, self.model)
        if self._evaluated_rows is not None:
            self._predictions.add(self._evaluated_rows, logits, labels)
        return loss, _loss_first(outputs, loss, logits)

    def _row_losses(self, outputs: Any, labels: Tensor, rows: Tensor | None = None) -> Tensor:
        if self.compute_loss_func is not None:
            losses = self.compute_loss_func(outputs, labels, num_items_in_batch=None)
            if losses.shape not in (labels.shape, labels.shape[:1]):
                raise InputError("compute_loss_func must return one loss per row. Use reduction='none'.")
            return losses.float().reshape(len(labels), -1).mean(1)
        logits = _logits_of(outputs, self.model)
        several = labels.ndim == 2
        if several and labels.shape != logits.shape:
            raise InputError(f"A row has {labels.shape[1]} labels and {logits.shape[-1]} logits. Correct num_labels.")
        if not several and (logits.ndim != 2 or logits.shape[1] < 2):
            raise InputError(
                f"The model's logits have the shape {tuple(logits.shape)}. GroupRobustTrainer needs one per row and "
                "class: set num_labels to 2 or more, or pass a compute_loss_func."
            )
        if rows is not None and self._objective is not None:
            logits = logits.float() + self._objective.offsets(rows, logits.shape[1])
        smoothing = self.args.label_smoothing_factor
        if several:
            targets = labels.float() * (1 - smoothing) + smoothing / 2
            return nn.functional.binary_cross_entropy_with_logits(logits.float(), targets, reduction="none").mean(1)
        return nn.functional.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=smoothing)

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        """Log as `Trainer` does, with each group's loss and weight beside the training loss."""
        if "loss" in logs and self._objective is not None:
            logs.update(self._objective.take_logs())
        super().log(logs, *args, **kwargs)

    # Checkpoints

    def save_model(self, output_dir: str | None = None, *args: Any, **kwargs: Any) -> None:
        """Save as `Trainer` does, but whole or not at all. A checkpoint also gets the group weights."""
        super().save_model(output_dir, *args, **kwargs)
        is_checkpoint = output_dir and Path(output_dir).name == f"checkpoint-{self.state.global_step}"
        if output_dir and is_checkpoint and self.args.should_save and self._objective is not None:
            self._objective.save(Path(output_dir))

    def _restore_weights(self, checkpoint: Any) -> None:
        if checkpoint and Path(checkpoint).is_dir() and self._objective is not None:
            self._objective.restore(Path(checkpoint))

    # Evaluation

    def prediction_step(
        self, model: nn.Module, inputs: Any, prediction_loss_only: bool, ignore_keys: Any = None
    ) -> Any:
        """Evaluate one batch, and note what was predicted for which rows."""
        inputs = dict(inputs)
        self._evaluated_rows = inputs.pop(ROW_NUMBER, None)  # for compute_loss, which alone sees the outputs by name
        try:
            loss, outputs, labels = super().prediction_step(model, inputs, False, ignore_keys)
        finally:
            self._evaluated_rows = None
        return (loss, None, None) if prediction_loss_only else (loss, outputs, labels)

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> Any:
        """Evaluate as `Trainer` does, and add the group scores."""
        self._predictions = PredictionLog()
        output = super().evaluation_loop(dataloader, description, prediction_loss_only, ignore_keys, metric_key_prefix)
        evaluated = self._predictions.gather(self.accelerator, getattr(dataloader.dataset, "group_cells", []))
        if evaluated.groups:
            for name, score in evaluated.scores(label_names(self.model)).items():
                output.metrics.setdefault(f"{metric_key_prefix}_{name}", score)
            if description == "Evaluation" and evaluated.labels.ndim == 1:
                self._note_evaluation(evaluated.predicted, evaluated.labels, evaluated.groups)
        elif description == "Evaluation":
            warn(f"No group scores: the evaluation set lacks labels or {self.args.group_column!r}, or is streamed.")
        return output


class _SetEpoch(TrainerCallback):
    """Tells the sampler the epoch. `Trainer` cannot reach it once it has wrapped a shared loader to skip batches."""

    def on_epoch_begin(self, args: Any, state: Any, control: Any, train_dataloader: Any = None, **kwargs: Any) -> None:
        if hasattr(train_dataloader, "set_epoch"):
            train_dataloader.set_epoch(int(state.epoch or 0))


def _logits_of(outputs: Any, model: Any) -> Tensor:
    """The field `logits`. Of unnamed outputs, the first matrix that is as wide as the model has classes."""
    named = outputs.get("logits") if isinstance(outputs, Mapping) else getattr(outputs, "logits", None)
    if named is not None:
        return named
    parts = outputs.values() if isinstance(outputs, Mapping) else [outputs] if isinstance(outputs, Tensor) else outputs
    arrays = [part for part in parts if isinstance(part, Tensor) and part.ndim]
    if not arrays:
        raise InputError("The model's output holds no logits. Return them as `logits`, or in a tuple after the loss.")
    classes = getattr(getattr(model, "config", model), "num_labels", None)
    return min(arrays, key=lambda array: (array.ndim != 2, array.shape[-1] != classes))


def _loss_first(outputs: Any, loss: Tensor, logits: Tensor) -> Any:
    """The outputs as `Trainer` reads them: it drops the first of unnamed ones, which it takes for the loss."""
    if isinstance(outputs, Tensor):
        return loss, outputs
    return (loss, *outputs) if isinstance(outputs, tuple | list) and outputs[0] is logits else outputs


@contextmanager
def _all_rows(args: TrainingArguments) -> Iterator[None]:
    """Turn off what would drop a last batch, or have `Trainer` reuse the loader of an earlier evaluation's rows."""
    before = args.dataloader_drop_last, args.dataloader_persistent_workers
    args.dataloader_drop_last = args.dataloader_persistent_workers = False
    try:
        yield
    finally:
        args.dataloader_drop_last, args.dataloader_persistent_workers = before


def _with_group_defaults(args: TrainingArguments | None) -> GroupRobustTrainingArguments:
    if isinstance(args, GroupRobustTrainingArguments):
        return args
    if args is None:
        return GroupRobustTrainingArguments("tmp_trainer")
    return GroupRobustTrainingArguments(**{f.name: getattr(args, f.name) for f in fields(TrainingArguments) if f.init})
