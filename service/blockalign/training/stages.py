"""Training the cascade: each stage learns from what the stages before it left over."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from blockalign.alignment.cascade import Cascade, Regressor, Stage
from blockalign.alignment.kernels import Patch
from blockalign.geometry.shape_model import RIGID
from blockalign.geometry.similarity import Floats
from blockalign.parallel import in_parallel
from blockalign.schemas import TrainingSettings
from blockalign.training.blockwise import Problem, thresholds
from blockalign.training.samples import Report, Samples

_RIGID_STAGES = 2
_RIDGE = 0.6
_FROM_DETECTOR = 0.6


@dataclass(frozen=True)
class Learnt:
    """A stage, and what the report tells of it."""

    stage: Stage
    gamma: Floats
    theta: float
    search: dict[float, float]  # the held-out loss at each θ tried
    me17: float  # on the held-out samples, after this stage


def patches(settings: TrainingSettings) -> list[Patch]:
    """Coarse rigid, fine rigid, then non-rigid on ever smaller patches."""
    widths = np.geomspace(1.15, 0.33, max(settings.stages - _RIGID_STAGES, 3)).tolist()
    widths = [2.4, 1.4, *widths][: settings.stages]
    if settings.features == "gray":
        return [Patch(width, 10, 0) for width in widths]
    # Samples a cell. Dense ones pay most at middle widths, and cost most at small ones.
    cells = np.rint(np.interp(widths, [0.33, 0.45, 0.6, 0.8, 1.15, 1.4, 2], [3, 4, 4, 5, 5, 4, 3]))
    return [Patch(width, 4, int(cell)) for width, cell in zip(widths, cells, strict=True)]


def _lengths(change: Floats, points: int) -> Floats:
    """How far each δp moves the shape."""
    return np.sqrt(points * (change[:, :RIGID] ** 2).sum(1) + (change[:, RIGID:] ** 2).sum(1))


def learn_stages(
    cascade: Cascade, train: Samples, held: Samples, settings: TrainingSettings, progress: Report
) -> Iterator[Learnt]:
    """Yields the stages in turn, and moves both sets of samples along."""
    model, points = cascade.shape_model, len(cascade.patch_points)
    for index, patch in enumerate(patches(settings)):
        outputs = np.s_[:, : RIGID if index < _RIGID_STAGES else None]
        targets = train.targets()[outputs]
        # One step toward least absolute error: lost fits must not bend the regressor.
        lengths = _lengths(targets, points) + 1e-9
        weights = np.minimum(np.median(lengths) / lengths, 1)
        problem = Problem(train.moments(cascade, patch, targets, weights, progress), points, _RIDGE)

        solve = problem.joint if settings.solver == "joint" else problem.literal
        thetas = thresholds(problem.gamma) if settings.theta == "auto" else [settings.theta]
        candidates: dict[float, Regressor] = dict(
            zip(thetas, in_parallel(solve, thetas), strict=True)
        )
        features, wanted = held.features(cascade, patch), held.targets()[outputs]
        search = {
            theta: float(_lengths(wanted - regressor(features), points).mean())
            for theta, regressor in candidates.items()
        }
        theta = min(search, key=search.__getitem__)

        stage = Stage(patch, candidates[theta])
        for samples in (train, held):
            samples.advance(replace(cascade, stages=(stage,)))
        if index == 0:
            # The first stage is for boxes alone; the detector's starts join after it.
            for samples in (train, held):
                samples.restart(_FROM_DETECTOR, np.random.default_rng(settings.seed))
        yield Learnt(stage, problem.gamma, theta, search, float(held.me17(model).mean()))
