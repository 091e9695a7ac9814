"""JSON has no NaN."""

import math
from typing import Any


def without_nan(value: Any) -> Any:
    """Nested dicts and lists with None in place of each NaN."""
    if isinstance(value, dict):
        return {key: without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_nan(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
