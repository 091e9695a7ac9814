"""Fine-tuning any classifier for its worst group."""

OBJECTIVES = ("group_dro", "reweight", "logit_adjusted", "erm")
