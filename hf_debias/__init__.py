"""See which group a classifier fails, describe the shortcut in words, and get a robust Hugging Face model.

Importing the package is cheap: each public name loads its module on first use, and the Auto classes learn of our
models once transformers is imported.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hf_debias.errors import DebiasWarning, InputError
from hf_debias.hub.registration import register_on_import

if TYPE_CHECKING:
    from hf_debias.models.configuration_prift import PriftConfig
    from hf_debias.models.modeling_prift import PriftForSequenceClassification
    from hf_debias.text.fitting import fit

__version__ = "0.1.0"

__all__ = [
    "DebiasWarning",
    "InputError",
    "PriftConfig",
    "PriftForSequenceClassification",
    "fit",
]

_MODULE_OF = {
    "PriftConfig": "models.configuration_prift",
    "PriftForSequenceClassification": "models.modeling_prift",
    "fit": "text.fitting",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


register_on_import()
