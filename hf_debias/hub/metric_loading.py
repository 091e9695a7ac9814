"""Let `evaluate.load` find our metrics by name."""

from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import wrapt

from hf_debias.data.packaged import packaged_folder

METRICS = ("worst_group_accuracy", "equal_opportunity_gap", "equalized_odds_gap")


def metric_folder(name: str) -> Path:
    """A metric's folder."""
    return packaged_folder("metrics") / name


def register_metrics_on_import() -> None:
    """Register with evaluate now if it is imported, and otherwise as soon as it is."""
    wrapt.register_post_import_hook(_register, "evaluate.loading")


def _register(loading: ModuleType) -> None:
    """evaluate has no plug-in hook. `load` and `combine` both look this function up on each call, so we wrap it."""
    find_module = loading.evaluation_module_factory

    @wraps(find_module)
    def find_ours_first(path: str, *args: Any, **kwargs: Any) -> Any:
        return find_module(str(metric_folder(path) / f"{path}.py") if path in METRICS else path, *args, **kwargs)

    vars(loading)["evaluation_module_factory"] = find_ours_first
