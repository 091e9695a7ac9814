"""The arguments of `GroupRobustTrainer`."""

from dataclasses import dataclass, field

from transformers import TrainingArguments

from hf_debias.errors import InputError, listing
from hf_debias.training import OBJECTIVES
from hf_debias.training.objective import DRO_STEP_SIZE

GAPS = ("accuracy_gap", "equal_opportunity_gap", "equalized_odds_gap")


@dataclass
class GroupRobustTrainingArguments(TrainingArguments):
    """`TrainingArguments`, and how groups are treated. A group is a label with one value of the group column.

    Args:
        objective: "group_dro" weights each group by how badly the model does on it, "reweight" by the inverse of how
            often it is drawn, and "erm" weights all rows alike. So does "logit_adjusted", but it adds log p(label |
            value) to the logits in training, so that the model gains nothing from learning the shortcut.
        group_column: The data sets' column of group values, strings or integers.
        balanced_sampling: Draw equally often from every group, repeating the rows of small ones. By default it is on
            for "group_dro", which cannot help a group that most batches lack, if the sampling strategy allows.
        dro_step_size: η in q_g ← q_g exp(η (L_g + C / √n_g)). At 0 the weights stay uniform.
        dro_size_adjustment: C, which favours small groups, whose training loss understates their test loss.
    """

    objective: str = field(default="group_dro", metadata={"help": "How groups are weighted.", "choices": OBJECTIVES})
    group_column: str = field(default="group", metadata={"help": "The column of group values."})
    balanced_sampling: bool | None = field(default=None, metadata={"help": "Draw equally often from every group."})
    dro_step_size: float = field(default=DRO_STEP_SIZE, metadata={"help": "How fast Group DRO's weights move."})
    dro_size_adjustment: float = field(default=0.0, metadata={"help": "Group DRO's bonus for small groups."})

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            raise InputError(f"There is no objective {self.objective!r}. Choose one of {listing(OBJECTIVES)}.")
        for name in ("dro_step_size", "dro_size_adjustment"):
            if not 0 <= getattr(self, name) < float("inf"):
                raise InputError(f"{name} is {getattr(self, name)}. Choose 0 or more.")
        can_balance = self.train_sampling_strategy in ("random", "group_by_length")
        if self.balanced_sampling is None:
            self.balanced_sampling = can_balance and self.objective == "group_dro"
        if self.balanced_sampling and not can_balance:
            raise InputError(
                f"balanced_sampling does not go with train_sampling_strategy={self.train_sampling_strategy!r}. "
                "Choose 'random' or 'group_by_length'."
            )
        if (self.metric_for_best_model or "").endswith(GAPS):
            self.greater_is_better = False
        super().__post_init__()
