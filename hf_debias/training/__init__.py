"""Training a network: the objectives, the loop that trains its top layers, and `GroupRobustTrainer`."""

OBJECTIVES = ("group_dro", "reweight", "logit_adjusted", "erm")
ALL_LAYERS = "all"
