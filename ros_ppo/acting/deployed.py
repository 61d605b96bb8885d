"""An exported policy as the agent of a robot."""

from __future__ import annotations

from ros_ppo.acting.actor import Actor
from ros_ppo.acting.runner import PolicyRunner
from ros_ppo.errors import RosPpoError
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec


def for_deployment(settings: Settings) -> Settings:
    """Return the settings without what only a critic needs."""
    observations = {k: each for k, each in settings.observations.items() if not each.critic_only}
    team = settings.team.model_copy(update={"centralized_critic": False})
    return settings.model_copy(update={"observations": observations, "team": team})


class DeployedPolicy(PolicyRunner):
    """Acts greedily, and refuses sensors other than those that it was trained on."""

    def __init__(self, actor: Actor, settings: Settings) -> None:
        robots = len(settings.team.robots) or 1
        super().__init__(robots, robots, settings.reward)
        self.actor, self._checked = actor, False
        trained, given = sorted(actor.spec.observations), list(settings.enabled_observations)
        if trained != given:
            raise _mismatch(f"the observations are {', '.join(given)}, not {', '.join(trained)}")
        action = actor.spec.action
        size = len(action.commands[0]) if action.commands else action.size
        if size != len(settings.action.low):
            raise _mismatch(f"action.low has {len(settings.action.low)} dimensions, not {size}")

    def missing(self, spec: Spec) -> str | None:
        if not self._checked:
            # The model scales its own actions, so the node's bounds may differ.
            sensed = Spec(observations=spec.observations, action=self.actor.spec.action)
            if differences := self.actor.spec.differences(sensed):
                raise _mismatch("; ".join(differences))
            self._checked = True
        return None


def _mismatch(problem: str) -> RosPpoError:
    return RosPpoError(f"this robot does not match the model: {problem}. Use its run's params.yaml")
