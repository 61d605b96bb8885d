"""The messages between collectors and the learner."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, NonNegativeInt, PositiveInt

from ros_ppo.buffers import Rollout
from ros_ppo.experience import Episode
from ros_ppo.settings.robot import RewardSettings
from ros_ppo.spec import Spec


class Message(BaseModel):
    """Fields that are not excluded travel as JSON, and the others as tensors."""

    model_config = ConfigDict(allow_inf_nan=False)


class Hello(Message):
    """A collector's heartbeat. It shares the segments' topic, so it never overtakes a segment."""

    name: str
    spec: Spec
    version: int
    steps_taken: NonNegativeInt
    steps_sent: NonNegativeInt
    segments_sent: NonNegativeInt
    leaving: bool = False
    graph_id: str = ""


class Segment(Message):
    """Consecutive steps of one collector. `first_step` is the number of its earlier steps."""

    first_step: NonNegativeInt
    steps: PositiveInt
    number: NonNegativeInt = 0
    episodes: list[Episode]
    reward_weights: RewardSettings
    timing: dict[str, float] = {}
    rollout: InstanceOf[Rollout] = Field(exclude=True)


Sourced = tuple[str, Segment]
"""The name of a collector or recording, and a segment from it."""


class Weights(Message):
    """A version of the actor. Its small graph is included, for collectors that join late.

    A graph with frozen weights has a `graph_id`, and travels once, as a `Graph`.
    """

    version: NonNegativeInt
    on_policy: bool = True
    graph_id: str = ""
    graph: bytes = Field(exclude=True)
    tensors: dict[str, Any] = Field(exclude=True)


class Graph(Message):
    """An actor's graph with its frozen weights. A collector's `Hello` names the one that it has."""

    graph_id: str
    graph: bytes = Field(exclude=True)


class Status(Message):
    """The learner's heartbeat. `allowances` lists the collectors that it has accepted.

    In lock-step a collector begins its segment number `n` only if `n` is below its allowance, and
    its weights have at least this `version`.
    """

    version: int
    allowances: dict[str, int] = {}
    refusals: dict[str, str] = {}
    reward_changes: dict[str, float] = {}
    paused: bool = False
    finished: bool = False
