"""From a fit on the frozen encoder to the better of it and a fine-tuned one."""

import torch

from hf_debias.errors import warn
from hf_debias.fitting.fine_tuning.contest import Contest, held_out_outputs, scaled
from hf_debias.fitting.fine_tuning.encoder import check_processes_agree, train_encoder
from hf_debias.fitting.fine_tuning.referee import Referee
from hf_debias.fitting.fit import Fit
from hf_debias.fitting.tuning import FineTuning
from hf_debias.training.loop import broadcast_from_main


def fine_tune(frozen: Fit, tuning: FineTuning, *, progress: bool) -> tuple[Fit, Contest]:
    """Train a copy of the encoder, and fit the method to it. If held-out rows fare better, the encoder becomes it."""
    check_processes_agree(frozen, tuning)
    referee = Referee.of(frozen.problem, frozen.plan.settings.method, frozen.plan.settings.seed)
    frozen_outputs = held_out_outputs(frozen, referee)
    tuned = train_encoder(frozen, tuning, referee.kept, referee.held, referee.groups, progress=progress)
    outputs = held_out_outputs(tuned.fit, referee) if tuned.fit else torch.tensor(torch.nan)

    losses = torch.tensor([referee.loss(frozen_outputs), referee.loss(outputs)], dtype=torch.float64)
    broadcast_from_main(losses)  # so that all choose alike, however their processors round
    frozen_loss, tuned_loss = losses.tolist()
    contest = Contest(
        frozen_loss,
        tuned_loss,
        noise=referee.noise(frozen_outputs, outputs),
        rows=len(referee.held),
        balance=referee.balance,
        trusted=all(each.is_trusted for each in frozen.problem.groups.memberships),
        step=tuned.step,
        steps=tuned.steps,
        settings=tuned.settings,
    )
    if tuned.fit is None:
        warn(str(contest))
    elif contest.tuned_wins:
        own, trained = (fit.train.encoder.carrier(num_labels=2) for fit in (frozen, tuned.fit))
        own.load_state_dict(trained.state_dict())
        return scaled(tuned.fit, referee.scale(outputs)), contest
    return frozen, contest
