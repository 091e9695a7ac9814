"""The steps of a repair: confounders, then invariances, then the figures of both."""

from dataclasses import dataclass, replace
from pathlib import Path

from hf_debias.auditing.report import AuditReport
from hf_debias.editing.families import Editor
from hf_debias.encoders.encoder import Encoded
from hf_debias.errors import InputError, listing, warn
from hf_debias.fitting.encoders import EncoderChoice
from hf_debias.fixes.fix import Fix
from hf_debias.groups.diagnostics import report_groups
from hf_debias.groups.membership import Groups
from hf_debias.judging.candidates import NO_CHANGE
from hf_debias.judging.label_carrying import refuse_label_carrying
from hf_debias.repairing.confounders import ConfounderRepair
from hf_debias.repairing.invariances.mending import Mending
from hf_debias.repairing.invariances.mistakes import propose_invariances, wrong_rows
from hf_debias.repairing.invariances.pool import Pool
from hf_debias.repairing.invariances.scoring import Scores
from hf_debias.repairing.invariances.showcase import showcases
from hf_debias.repairing.invariances.trial import Trial
from hf_debias.repairing.last_layer import LastLayer
from hf_debias.repairing.measuring import Measuring
from hf_debias.repairing.planning import RepairPlan
from hf_debias.repairing.rows import EvaluationRows, LayerInputs, find_groups
from hf_debias.repairing.student import Student, Workshop
from hf_debias.reporting.facts import GroupFacts, InvarianceFacts, MistakeFacts, Outcome
from hf_debias.reporting.report import Report
from hf_debias.solvers.rows import Subset
from hf_debias.tasks.task import LeftOut
from hf_debias.terminal import console, one_line


@dataclass(frozen=True)
class Settings:
    """How far a repair may go, and with what."""

    fix: Fix
    depth: str
    encoders: EncoderChoice
    contact_sheet: Path | None
    workshop: Workshop


@dataclass(frozen=True)
class Repaired:
    """The `layer` of the resulting model. The `plan` has any invariances that were proposed, too."""

    plan: RepairPlan
    layer: LastLayer
    groups: Groups | None
    report: Report
    audits: dict[str, AuditReport]


def run_repair(plan: RepairPlan, settings: Settings) -> Repaired:
    """Carry out a plan. Its model may be changed."""
    workshop = settings.workshop
    scores = Scores(plan.layer, workshop.progress)
    pool = _pool(plan, workshop.seed) if plan.editors or plan.mistakes else None
    wrong = wrong_rows(pool, scores) if pool else []
    if pool and plan.mistakes:
        plan = _with_proposals(plan, pool, replace(scores, progress=False), wrong, verbose=workshop.progress)
    trial = None
    if pool and plan.editors:
        for editor in plan.editors:
            refuse_label_carrying(editor, pool.material(held_out=False), scores, plan.readout, pool.is_right)
        trial = Trial.of(plan.editors, pool, plan.readout, scores)
    original = trial.standing(scores) if trial else None
    shown = showcases(plan, workshop.seed) if trial else []

    encoded, groups = find_groups(plan, settings.encoders, workshop.seed, progress=workshop.progress)
    held_out = EvaluationRows.of(plan, encoded, progress=workshop.progress)
    untouched = Student.of(plan.layer, workshop).layer if trial and groups else plan.layer
    confounders = _repair_confounders(plan, settings, encoded, groups) if groups else None
    layer, invariances = confounders.layer if confounders else plan.layer, None
    if trial and original:
        base = scores if layer is plan.layer else Scores(layer, workshop.progress)
        layer, invariances, standing = Mending(trial, base, original, groups, workshop).run(settings.depth)
        if confounders and standing.breaks(original):
            warn("Repairing the confounders made an invariance worse, so that part was taken back.")
            confounders, base = None, Scores(untouched, workshop.progress)
            layer, invariances, _ = Mending(trial, base, original, groups, workshop).run(settings.depth)
            invariances = replace(invariances, taken_back=True)
        invariances = _with_mistakes(invariances, plan, trial.goals.pool, wrong, layer)
        if invariances.winner != NO_CHANGE:
            invariances = replace(invariances, examples=[each.completed(layer.classifier) for each in shown])

    outcomes, audits = list[Outcome](), dict[str, AuditReport]()
    if plan.targets:
        measuring = Measuring(
            plan.targets, confounders, invariances.winner if invariances else NO_CHANGE, workshop.seed
        )
        after = held_out.logits_of(layer, progress=workshop.progress) if held_out else None
        outcomes, audits = measuring.outcomes(held_out, after)
    examples = confounders.rows.examples if confounders else plan.task.train if plan.task else None
    groups = confounders.groups if confounders else groups
    report = Report(
        settings.fix.name,
        "the model as it was",
        len(examples or ()),
        plan.task.left_out if plan.task else LeftOut(),
        [GroupFacts.of(examples, each) for each in groups.memberships] if groups and examples else [],
        outcomes,
        layer.path,
        invariances=invariances,
    )
    return Repaired(plan, layer, groups, report, audits)


def _pool(plan: RepairPlan, seed: int) -> Pool:
    labelled = plan.task.train if plan.task else None
    return Pool.of(labelled, plan.mistakes, plan.unlabelled, plan.targets, pairs=plan.layout.pairs, seed=seed)


def _with_proposals(plan: RepairPlan, pool: Pool, scores: Scores, wrong: list[int], *, verbose: bool) -> RepairPlan:
    """The plan with an invariance for the words that cause the reported mistakes."""
    assert plan.mistakes is not None
    name, table, prompts = plan.layer.classifier.name, plan.mistakes.table.name, plan.sources.prompts
    is_all_there_is = not (plan.editors or plan.evidence)
    if is_all_there_is and 2 * len(wrong) < len(pool.reported):
        raise InputError(
            f"There is no confounder in {prompts.source}, and the rows of {table} are no reported mistakes: {name} "
            f"gets {len(pool.reported) - len(wrong):,} of the {len(pool.reported):,} right. Describe the shortcut in "
            "--prompts, name its column with --group-column, or give only rows that the model gets wrong."
        )
    named = [term for editor in plan.editors for term in editor.terms]
    proposed = propose_invariances(pool, scores, named)
    if not proposed and is_all_there_is:
        raise InputError(
            f"No word that should be beside the point causes the mistakes in {table}. Check their labels, report "
            "more, or look for the cause with scan or discover --model."
        )
    if wrong and not proposed:
        warn(f"No further word that should be beside the point causes the mistakes in {table}, so they may remain.")
    for each in proposed if verbose else ():
        console().print(
            f"These words cause reported mistakes: {one_line(listing(each.terms, 30), 1000)}", soft_wrap=True
        )
    sources = replace(plan.sources, prompts=replace(prompts, invariances=[*prompts.invariances, *proposed]))
    return replace(plan, sources=sources, editors=[*plan.editors, *map(Editor.of, proposed)])


def _repair_confounders(
    plan: RepairPlan, settings: Settings, encoded: Encoded | None, groups: Groups
) -> ConfounderRepair:
    assert plan.task is not None
    progress, examples = settings.workshop.progress, encoded.examples if encoded else plan.task.train
    embeddings = encoded.embeddings if encoded else None
    report_groups(examples, groups.memberships, embeddings, verbose=progress, contact_sheet=settings.contact_sheet)
    rows = LayerInputs.of(plan.layer, examples, "Running the model" if progress else None)

    def encode() -> Encoded | None:
        if encoded is not None and not plan.layout.pairs:
            return replace(encoded, examples=rows.examples, embeddings=Subset(encoded.embeddings, rows.kept))
        try:
            return replace(settings.encoders, cloze=plan.layout.pairs).encode(rows.examples, [], progress=progress)
        except InputError as error:  # the default encoder is a download, which the last layer does without
            if settings.depth == "deep" or settings.encoders.encoder or settings.encoders.backbone:
                raise
            warn(f"Only the last layer is open to repair, since a deeper one has no teacher. {error}")
            return None

    groups = groups.subset(rows.kept)
    return ConfounderRepair.run(plan, settings.fix, rows, groups, encode, settings.depth, settings.workshop)


def _with_mistakes(
    facts: InvarianceFacts, plan: RepairPlan, pool: Pool, wrong: list[int], layer: LastLayer
) -> InvarianceFacts:
    if plan.mistakes is None:
        return facts
    still_wrong = wrong_rows(pool, Scores(layer))
    return replace(facts, mistakes=MistakeFacts(len(pool.reported), len(wrong), len(still_wrong)))
