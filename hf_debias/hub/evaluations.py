"""Reports and evaluation figures kept in a model's config, tied to the weights that earned them."""

from collections.abc import Mapping
from typing import Any

from hf_debias.encoders.cache import fingerprint
from hf_debias.errors import InputError

_KEPT = ("attribute", "count", "accuracy", "worst_group_accuracy", "intervals", "groups", "inference")


def record_evaluation(model: Any, reports: Mapping[str, Any]) -> None:
    """Keep the figures of audit reports by name: any baselines first, this model's last. No row or path is kept."""
    if not all(hasattr(report, "worst_group") for report in reports.values()):
        raise InputError("evaluation must be a report from hf_debias.audit. Audit this model, and pass the result.")
    figures = {name: report.to_dict() for name, report in reports.items()}
    model.config.fit_settings["evaluation"] = {
        name: {key: f[key] for key in _KEPT if key in f} for name, f in figures.items()
    }
    # config.json sorts its keys, so the order above does not last.
    model.config.fit_settings["evaluated"] = {"name": list(reports)[-1], "weights": fingerprint([model], None)}


def record_report(model: Any, facts: dict[str, Any], verdict: dict[str, str]) -> None:
    """Keep the facts of a fit or a repair, with their wording."""
    model.config.fit_settings |= {"report": facts, "verdict": verdict, "reported": fingerprint([model], None)}


def current_evaluation(model: Any) -> dict[str, Any]:
    """The recorded figures, this model's last. If the weights have changed since, they and the report are dropped."""
    settings = model.config.fit_settings
    evaluated, weights = settings.get("evaluated"), None
    if evaluated or "report" in settings:
        weights = fingerprint([model], None)
    if "report" in settings and settings.get("reported") != weights:
        del settings["report"]
        settings["verdict"] = {"groups": settings["verdict"]["groups"]}
    if not evaluated or evaluated["weights"] != weights:
        settings.pop("evaluation", None)
        settings.pop("evaluated", None)
        return {}
    in_order = sorted(settings["evaluation"].items(), key=lambda item: item[0] == evaluated["name"])
    return titled(dict(in_order), settings)


def titled(by_name: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The same under names to show. Programs find "NAME, fine-tuned" in the record even if the frozen encoder won."""
    ending = ", kept frozen" if settings.get("fine_tuning", {}).get("winner") == "frozen" else ", fine-tuned"
    return {name.replace(", fine-tuned", ending): each for name, each in by_name.items()}
