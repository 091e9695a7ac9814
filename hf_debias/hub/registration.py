"""Make our models known to the Auto classes, without paying for their imports until they are used."""


def register_on_import() -> None:
    """Register with transformers now if it is imported, and otherwise as soon as it is."""
