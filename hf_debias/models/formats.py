"""Versions of the saved formats."""


def check_format(saved: int, known: int) -> None:
    """Refuse a model from a later release, whose files this code might misread."""
    if saved > known:
        raise ValueError(
            f"This model was saved in format {saved}, and this hf_debias reads up to {known}. Upgrade hf_debias."
        )
