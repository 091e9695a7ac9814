"""What a repaired model's config says of its repair. Its card is made from that."""

from pathlib import Path
from typing import Any

from hf_debias.encoders.loading import public_name
from hf_debias.hub.quotations import record_prompts, withhold_quotes
from hf_debias.repairing.workflow import Repaired

_AGAIN = ", as repaired before"


def is_repaired(config: Any) -> bool:
    """Whether this is the config of a stock model that `repair` made."""
    return getattr(config, "fit_settings", {}).get("repair", {}).get("stock", False)


def record_repair(result: Repaired, seed: int) -> None:
    """Keep what was done, and on what evidence. No row and no path is kept."""
    plan, layer, groups, report = result.plan, result.layer, result.groups, result.report
    classifier, layout = layer.classifier, plan.layout
    source, config = classifier.source, classifier.model.config
    origin = source.name if source.model is None else source.model.name_or_path
    withhold_quotes(classifier.model)  # by the record of its earlier making, which this one replaces
    settings = getattr(config, "fit_settings", {})
    base = origin and public_name(origin)
    name = (base or Path(origin).resolve().name) if origin else source.name
    earlier = settings.get("repair", {})
    again = earlier.get("base_name") == f"{name}{_AGAIN}"
    if again or (
        earlier.get("changed") and earlier["base_name"] == name
    ):  # in memory, it still goes by its own base's name
        name += _AGAIN
    config.fit_settings = {key: settings[key] for key in settings.keys() - {"evaluation", "evaluated"}} | {
        "repair": {
            "base": base,
            "base_name": name,
            "stock": classifier.encoder is None,
            "task": f"{classifier.unit}-classification",
            "pairs": layout.pairs,
            "precision": classifier.precision,
            "rows": report.rows,
            "assignment": {
                each.confounder.name: each.evidence.source for each in (groups.memberships if groups else ())
            },
            "answers": groups.answers if groups else 0,
            "layer": layer.path,
            "changed": report.changed,
            "depth": report.depth,
            "invariances": [editor.name for editor in plan.editors],
            "seed": seed,
            "memorised": report.memorised,
            "merged_adapter": layer.merged_adapter,
            "several_labels": len(report.outcomes) > 1,
        },
    }
    record_prompts(
        classifier.model, plan.sources.prompts, plan.task.train if plan.task else plan.mistakes, images=layout.images
    )
    report.record(classifier.model)
