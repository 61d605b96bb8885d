"""The centralised critic's view of a team (Yu et al. 2022, arXiv:2103.01955)."""

from __future__ import annotations

import numpy as np

from ros_ppo.spec import HINT, Arrays, ObservationSpec, Spec

TEAM_STATE = "team_state"


def with_team_state(spec: Spec) -> Spec:
    """Add the critic-only `team_state`. A single agent, or a team with only images, has none."""
    shared = [each for name, each in spec.observations.items() if not name.startswith(HINT)]
    size = sum(each.shape[0] for each in shared if not each.is_image)
    if spec.agents == 1 or not size:
        return spec
    state = ObservationSpec(shape=(size * spec.agents,), critic_only=True)
    return spec.model_copy(update={"observations": {**spec.observations, TEAM_STATE: state}})


def add_team_state(observation: Arrays, agents: int) -> Arrays:
    """Add `team_state` to each stream: the vector observations of its team, its own first."""
    vectors = [a for k, a in sorted(observation.items()) if a.ndim == 2 and not k.startswith(HINT)]
    if agents == 1 or not vectors:
        return observation
    own = np.concatenate(vectors, -1, dtype=np.float32)
    order = (np.arange(agents)[:, None] + np.arange(agents)) % agents
    state = own.reshape(-1, agents, own.shape[-1])[:, order]
    return {**observation, TEAM_STATE: state.reshape(len(own), -1)}
