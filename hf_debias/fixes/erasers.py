"""Baselines that erase the confounder, and fold that into a plain head."""

from collections.abc import Callable

from torch import Tensor

from hf_debias.fixes.fix import Fix, Problem
from hf_debias.fixes.solution import Solution
from hf_debias.solvers.erasure import Eraser, inlp, leace
from hf_debias.solvers.logistic import fit_logistic


class _Erasure(Fix):
    summary = "Its linear head was fitted after erasing the shortcut from the embeddings."
    training_groups = True
    erase: Callable[[Tensor, Tensor, Tensor, int], Eraser]

    def solve(self, problem: Problem) -> Solution:
        features, groups = problem.features[:], problem.groups
        eraser = self.erase(features, groups.values, groups.ids, problem.seed)
        return Solution(eraser.for_raw_features(fit_logistic(eraser(features), groups.labels, seed=problem.seed)))


class Leace(_Erasure):
    """The least change to the features that gives all values one mean."""

    name, citation, erase = "leace", "Belrose et al. 2023 (LEACE).", staticmethod(leace)


class Inlp(_Erasure):
    """Removes, again and again, what a classifier of the values looks at."""

    name, citation, erase = "inlp", "Ravfogel et al. 2020 (INLP).", staticmethod(inlp)
