"""Configs and models, for inference only.

These files travel to the Hub as remote code, so they import nothing from the package but `from .sibling import X`.
"""

# Importing transformers registers our models, which imports the modules here. That has to happen before one of them
# is half loaded.
import transformers  # noqa: F401
