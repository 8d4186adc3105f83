"""Steadying landmarks without letting them lag."""

import numpy as np

from blockalign.geometry.similarity import Points

# In radii of the face: a change of this size may as well be noise.
_RIGID_NOISE, _POINT_NOISE = 0.012, 0.03
# The share of even the smallest change that is followed, so that the estimate settles.
_LEAST_GAIN = 0.08


def smooth(previous: Points, measured: Points) -> Points:
    """Follows large changes at once, and averages over small ones.

    The whole face's motion is judged apart from each point's own. All points vouch for the
    former, so much less of it can be noise.
    """
    centred, change = previous - previous.sum() / len(previous), measured - previous
    squared = np.vdot(centred, centred).real
    rigid = change.sum() / len(change) + centred * (np.vdot(centred, change) / squared)
    own = change - rigid
    rigid_gain = _LEAST_GAIN + np.vdot(rigid, rigid).real / (squared * _RIGID_NOISE**2)
    own_gains = _LEAST_GAIN + abs(own) ** 2 * (len(own) / (squared * _POINT_NOISE**2))
    return np.asarray(previous + min(rigid_gain, 1) * rigid + np.minimum(own_gains, 1) * own)
