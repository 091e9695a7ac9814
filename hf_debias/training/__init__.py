"""Fine-tuning any classifier for its worst group."""

OBJECTIVES = ("group_dro", "reweight", "erm")
