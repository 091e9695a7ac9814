"""`hf-debias zero-shot`."""


def zero_shot() -> None:
    """Build an image classifier from words alone."""
