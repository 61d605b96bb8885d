"""Bounds on the numbers of a field, for one robot or many."""

import numpy as np

from ros_ppo.spec import Array


def limited(values: Array, limit: float) -> Array:
    """Cut a field off at its limit. What is not finite stays so, to be found invalid."""
    if not limit:
        return values
    return np.where(np.isfinite(values), values.clip(-limit, limit), values)
