"""A `transformers.Trainer` that trains for the worst group."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import datasets
import torch
from torch import Tensor, nn
from transformers import Trainer, TrainingArguments

from hf_debias.auditing.trainer_metrics import make_compute_metrics
from hf_debias.errors import InputError, warn
from hf_debias.training.arguments import GroupRobustTrainingArguments
from hf_debias.training.groups import label_names, read_training_groups
from hf_debias.training.objective import GroupObjective
from hf_debias.training.rows import ROW_NUMBER, NumberedRows, NumberingCollator, read_column, read_group_values
from hf_debias.training.sampler import GroupBalancedSampler


class GroupRobustTrainer(Trainer):
    """A drop-in `Trainer` for single-label classifiers of text or images, PEFT models included.

    It takes `Trainer`'s arguments. The data sets need a group column (see `GroupRobustTrainingArguments`), which
    reaches the loss and the metrics but never the collator or the model. Training logs each group's loss and weight.
    Evaluation adds `worst_group_accuracy` and the other figures of `hf_debias.audit` to those of `compute_metrics`.
    A `compute_loss_func` must return one loss per row.
    """

    loss_is_scaled_for_ga = True

    def __init__(self, model: Any = None, args: TrainingArguments | None = None, *rest: Any, **kwargs: Any) -> None:
        super().__init__(model, _with_group_defaults(args), *rest, **kwargs)
        self._objective: GroupObjective | None = None
        self._evaluated: list[Tensor] = []
        if self.train_dataset is not None:
            self._objective = self._new_objective()

    @property
    def group_weights(self) -> dict[str, float]:
        """Each training group's present share of the objective, by "label/value"."""
        return {} if self._objective is None else self._objective.weights

    def _new_objective(self) -> GroupObjective:
        groups = read_training_groups(self.train_dataset, self.args.group_column, label_names(self.model))
        return GroupObjective(groups, self.args, lambda tensor: self.accelerator.reduce(tensor, "sum"))

    # Data

    def _get_dataloader(
        self, dataset: Any, description: str, batch_size: int, sampler_fn: Callable[[Any], Any], **kwargs: Any
    ) -> Any:
        values = read_group_values(dataset, self.args.group_column, f"The {description.lower()} set")
        if values is None:
            return super()._get_dataloader(dataset, description, batch_size, sampler_fn, **kwargs)
        sampler = sampler_fn(dataset)
        if isinstance(dataset, datasets.Dataset):
            dataset = self._remove_unused_columns(dataset, description=description)
        numbered = NumberedRows(dataset, self.args.group_column, values)
        return super()._get_dataloader(numbered, description, batch_size, lambda _: sampler, **kwargs)

    def _get_collator_with_removed_columns(self, *args: Any, **kwargs: Any) -> NumberingCollator:
        return NumberingCollator(super()._get_collator_with_removed_columns(*args, **kwargs))

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        args = self.args
        if not args.balanced_sampling or self._objective is None:
            return super()._get_train_sampler(train_dataset)
        lengths = None
        if args.train_sampling_strategy == "group_by_length":
            lengths = read_column(self.train_dataset, [args.length_column_name]) or [
                len(tokens) for tokens in read_column(self.train_dataset, ["input_ids"]) or ()
            ]
        return GroupBalancedSampler(
            self._objective.ids.cpu(),
            args.seed if args.data_seed is None else args.data_seed,
            lengths=lengths or None,
            window=self._train_batch_size * args.gradient_accumulation_steps * args.world_size,
        )

    # Training

    def train(self, *args: Any, **kwargs: Any) -> Any:
        """Train as `Trainer` does, from uniform group weights or those of the checkpoint."""
        if self.train_dataset is not None:
            self._objective = self._new_objective()
        wanted = self.args.metric_for_best_model or ""
        if wanted.endswith(("worst_group_accuracy", "_gap")) and self.compute_metrics is None:
            sets = self.eval_dataset.values() if isinstance(self.eval_dataset, dict) else [self.eval_dataset]
            if not any(read_group_values(each, self.args.group_column, "eval_dataset") for each in sets):
                raise InputError(f"{wanted} needs an eval_dataset with a column {self.args.group_column!r}. Add it.")
        return super().train(*args, **kwargs)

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
        outputs = model(**{key: value for key, value in inputs.items() if key != ROW_NUMBER})
        losses = self._row_losses(outputs, inputs["labels"])
        if model.training and ROW_NUMBER in inputs and self._objective is not None:
            # Gradients are averaged over the processes, and the parts of the objective have to add up.
            loss = self._objective.loss(losses, inputs[ROW_NUMBER]) * self.args.world_size
        else:
            loss = losses.mean()
        return (loss, outputs) if return_outputs else loss

    def _row_losses(self, outputs: Any, labels: Tensor) -> Tensor:
        if self.compute_loss_func is not None:
            losses = self.compute_loss_func(outputs, labels, num_items_in_batch=None)
            if losses.shape != labels.shape:
                raise InputError("compute_loss_func must return one loss per row. Use reduction='none'.")
            return losses.float()
        logits = outputs["logits"] if isinstance(outputs, Mapping) else outputs[1]
        if logits.ndim != 2 or logits.shape[1] < 2:
            raise InputError(
                f"The model's logits have the shape {tuple(logits.shape)}. GroupRobustTrainer needs one per row and "
                "class: set num_labels to 2 or more, or pass a compute_loss_func."
            )
        smoothing = self.args.label_smoothing_factor
        return nn.functional.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=smoothing)

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        """Log as `Trainer` does, with each group's loss and weight beside the training loss."""
        if "loss" in logs and self._objective is not None:
            logs.update(self._objective.take_logs())
        super().log(logs, *args, **kwargs)

    # Checkpoints

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        # First, so that the file is there when the checkpoint is pushed to the Hub.
        if self.args.should_save and self._objective is not None:
            self._objective.save(Path(self._get_output_dir(trial=trial), f"checkpoint-{self.state.global_step}"))
        super()._save_checkpoint(model, trial)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint is not None and self._objective is not None:
            self._objective.restore(Path(checkpoint))

    def _load_best_model(self) -> None:
        super()._load_best_model()
        if self._objective is not None:
            self._objective.restore(Path(self.state.best_model_checkpoint))

    # Evaluation

    def prediction_step(
        self, model: nn.Module, inputs: Any, prediction_loss_only: bool, ignore_keys: Any = None
    ) -> Any:
        """Evaluate one batch, and note what was predicted for which rows."""
        if ROW_NUMBER not in inputs:
            return super().prediction_step(model, inputs, prediction_loss_only, ignore_keys)
        inputs = dict(inputs)
        rows = inputs.pop(ROW_NUMBER)
        loss, outputs, labels = super().prediction_step(model, inputs, False, ignore_keys)
        if labels is not None:
            logits = outputs[0] if isinstance(outputs, tuple | list) else outputs
            logits = logits.reshape(len(rows), -1)
            predicted = logits.argmax(1) if logits.shape[1] > 1 else (logits[:, 0] > 0).long()
            outcome = torch.stack([each.to(predicted) for each in (rows, predicted, inputs["labels"])], dim=1)
            self._evaluated.append(self.accelerator.gather_for_metrics(outcome).cpu())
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
        self._evaluated = []
        output = super().evaluation_loop(dataloader, description, prediction_loss_only, ignore_keys, metric_key_prefix)
        if self._evaluated:
            rows, predicted, labels = torch.cat(self._evaluated).T.numpy()
            groups = [dataloader.dataset.group_values[row] for row in rows]
            scores = make_compute_metrics(groups, id2label=label_names(self.model))((predicted, labels))
            for name, score in scores.items():
                output.metrics.setdefault(f"{metric_key_prefix}_{name}", score)
        elif description == "Evaluation":
            warn(f"No group scores: the evaluation set lacks labels or {self.args.group_column!r}, or is streamed.")
        return output


def _with_group_defaults(args: TrainingArguments | None) -> GroupRobustTrainingArguments:
    if isinstance(args, GroupRobustTrainingArguments):
        return args
    if args is None:
        return GroupRobustTrainingArguments("tmp_trainer")
    return GroupRobustTrainingArguments(**{f.name: getattr(args, f.name) for f in fields(TrainingArguments) if f.init})
