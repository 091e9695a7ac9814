"""See which group a classifier fails, describe the shortcut in words, and get a robust Hugging Face model.

Importing the package is cheap: each public name loads its module on first use, and the Auto classes learn of our
models once transformers is imported.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hf_debias.errors import DebiasWarning, InputError
from hf_debias.hub.registration import register_metrics_on_import, register_models_on_import
from hf_debias.version import __version__ as __version__

if TYPE_CHECKING:
    from hf_debias.auditing.api import audit
    from hf_debias.auditing.report import AuditReport
    from hf_debias.auditing.trainer_metrics import make_compute_metrics
    from hf_debias.classifiers.api import predict
    from hf_debias.comparing.api import compare
    from hf_debias.comparing.comparison import Comparison
    from hf_debias.discovery.api import discover
    from hf_debias.discovery.findings import Discovery
    from hf_debias.fitting.api import fit
    from hf_debias.fitting.group_column import add_groups
    from hf_debias.hub.sentence_export import export_sentence_transformer
    from hf_debias.models.configuration_doublecca import DoubleCCAConfig
    from hf_debias.models.configuration_prift import PriftConfig
    from hf_debias.models.configuration_prift_image import PriftImageConfig
    from hf_debias.models.modeling_doublecca import DoubleCCAForImageClassification
    from hf_debias.models.modeling_prift import PriftForSequenceClassification
    from hf_debias.models.modeling_prift_image import PriftForImageClassification
    from hf_debias.repairing.api import repair
    from hf_debias.reporting.report import Report
    from hf_debias.scanning.api import scan
    from hf_debias.scanning.report import Scan
    from hf_debias.training.arguments import GroupRobustTrainingArguments
    from hf_debias.training.trainer import GroupRobustTrainer
    from hf_debias.zeroshot.api import zero_shot

__all__ = [
    "AuditReport",
    "Comparison",
    "DebiasWarning",
    "Discovery",
    "DoubleCCAConfig",
    "DoubleCCAForImageClassification",
    "GroupRobustTrainer",
    "GroupRobustTrainingArguments",
    "InputError",
    "PriftConfig",
    "PriftForImageClassification",
    "PriftForSequenceClassification",
    "PriftImageConfig",
    "Report",
    "Scan",
    "add_groups",
    "audit",
    "compare",
    "discover",
    "export_sentence_transformer",
    "fit",
    "make_compute_metrics",
    "predict",
    "repair",
    "scan",
    "zero_shot",
]

_MODULE_OF = {
    "AuditReport": "auditing.report",
    "Comparison": "comparing.comparison",
    "Discovery": "discovery.findings",
    "DoubleCCAConfig": "models.configuration_doublecca",
    "DoubleCCAForImageClassification": "models.modeling_doublecca",
    "GroupRobustTrainer": "training.trainer",
    "GroupRobustTrainingArguments": "training.arguments",
    "PriftConfig": "models.configuration_prift",
    "PriftForImageClassification": "models.modeling_prift_image",
    "PriftForSequenceClassification": "models.modeling_prift",
    "PriftImageConfig": "models.configuration_prift_image",
    "Report": "reporting.report",
    "Scan": "scanning.report",
    "add_groups": "fitting.group_column",
    "audit": "auditing.api",
    "compare": "comparing.api",
    "discover": "discovery.api",
    "export_sentence_transformer": "hub.sentence_export",
    "fit": "fitting.api",
    "make_compute_metrics": "auditing.trainer_metrics",
    "predict": "classifiers.api",
    "repair": "repairing.api",
    "scan": "scanning.api",
    "zero_shot": "zeroshot.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


register_models_on_import()
register_metrics_on_import()
