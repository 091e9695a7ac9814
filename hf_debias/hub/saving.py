"""Saving a model so that a failure leaves no half-written folder."""

from pathlib import Path
from typing import Any

from hf_debias.data.outputs import staged
from hf_debias.hub.loading import quiet_weights


def save_model(model: Any, folder: Path) -> None:
    """Save beside `folder`, then move the files into place."""
    with staged(folder) as draft, quiet_weights():
        model.save_pretrained(draft)
