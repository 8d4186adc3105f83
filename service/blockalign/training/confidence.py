"""Learning to tell good fits from bad ones and from non-faces."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from blockalign.alignment.cascade import Cascade, Stage
from blockalign.alignment.kernels import Patch
from blockalign.geometry.shape_model import ShapeModel
from blockalign.geometry.similarity import Floats
from blockalign.training.blockwise import Problem
from blockalign.training.chips import MIDDLE, RADIUS, Chips
from blockalign.training.samples import Samples

GOOD = 0.1
_PATCH = Patch(0.7, 4, 2)
_RIDGE = 1.0


def trials(faces: Chips, others: Chips, model: ShapeModel, rng: np.random.Generator) -> Samples:
    """Starts that will end in every way: on faces, loosely, and in the middle of non-faces."""
    parts = zip(vars(faces).values(), vars(others).values(), strict=True)
    samples = Samples.start(Chips(*map(np.concatenate, parts)), model, 1, 0.6, rng)
    samples.parameters[len(faces.faces) :] = model.parameters(MIDDLE + RADIUS * model.mean)
    return samples


def _logistic_regression(inputs: Floats, good: Floats) -> Floats:
    """Weights and then the bias, by Newton's method. A weak prior keeps them finite."""
    mean, spread = inputs.mean(0), inputs.std(0) + 1e-6
    rows = np.c_[(inputs - mean) / spread, np.ones(len(inputs))]
    weights = np.zeros(rows.shape[1])
    for _ in range(25):
        chance = expit(rows @ weights)
        curvature = (rows.T * chance * (1 - chance)) @ rows + np.eye(len(weights))
        weights += np.linalg.solve(curvature, rows.T @ (good - chance) - weights)
    return np.append(weights[:-1] / spread, weights[-1] - weights[:-1] @ (mean / spread))


def learn_confidence(cascade: Cascade, train: Samples, held: Samples) -> tuple[Cascade, Floats]:
    """The cascade with a last stage that estimates the log error, and the weights of its signals.

    The weights are calibrated on held-out faces, since fits to training faces are too good.
    """
    model = cascade.shape_model
    train.advance(cascade)
    targets = np.log(train.me17(model).clip(GOOD / 2.5, GOOD * 2.5))[:, None]
    moments = train.moments(cascade, _PATCH, targets, np.ones(len(targets)), lambda _: None)
    probe = Stage(_PATCH, Problem(moments, len(cascade.patch_points), _RIDGE).joint(0))
    cascade = replace(cascade, stages=(*cascade.stages, probe))
    signals = held.advance(cascade)
    return cascade, _logistic_regression(signals, (held.me17(model) < GOOD).astype(float))
