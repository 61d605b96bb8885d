"""Parameters of pretraining and of greedy evaluation in the batched arena."""

from typing import Annotated

from pydantic import Field

from ros_ppo.settings.group import Count, CountOrZero, Fraction, Group

MOST_COPIES = 8192


class PretrainSettings(Group):
    """`ros-ppo pretrain`."""

    copies: Annotated[CountOrZero, Field(le=MOST_COPIES)] = 0
    """Copies of the arena stepped side by side. 0 is one for each segment of an update."""
    variation: Fraction = 0.5
    """How far training varies whatever `arena.randomize` leaves fixed. Scores are without it."""
    overlap: bool = True
    """Collect while the learner learns, one update behind, unless `rollout.max_lag` is 0."""
    frames: Annotated[CountOrZero, Field(le=10**9)] = 450_000
    """Generated frames from which a colour camera learns its ranges, before driving is learned."""


class EvaluationSettings(Group):
    """The greedy checks during training, which pick the `best` checkpoint."""

    arena: bool = False
    """The run is in the arena, and is checked there. `pretrain` and `demo` set it; not `train`."""
    checks: Annotated[CountOrZero, Field(le=1000)] = 10
    """Spread evenly over `total_steps`. With 0, the return in training picks `best`."""
    episodes: Annotated[Count, Field(le=100_000)] = 500
    """In each check, but at most one for each 200 steps of the run, and 10 in a Gymnasium task."""
