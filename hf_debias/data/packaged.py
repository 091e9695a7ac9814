"""Folders that stand at the top of a checkout, and inside the package in a wheel."""

from pathlib import Path


def packaged_folder(name: str) -> Path:
    """Where such a folder is. An editable install has both, and the checkout's is the current one."""
    package = Path(__file__).parents[1]
    in_checkout = (package.parent / "pyproject.toml").is_file() and (package.parent / name).is_dir()
    return (package.parent if in_checkout else package) / name
