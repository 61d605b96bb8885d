"""Learning algorithms, one per folder. `Algorithm` is the interface that the learner uses."""

import inspect

from ros_ppo.algorithms.base import Algorithm, NonFiniteUpdateError
from ros_ppo.algorithms.off_policy import OffPolicy
from ros_ppo.algorithms.ppo import PPO
from ros_ppo.algorithms.td7 import TD7
from ros_ppo.errors import RosPpoError
from ros_ppo.plugins import load_named
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import algorithm_parameters, with_changes
from ros_ppo.settings.schema import ALGORITHMS, flatten

__all__ = ["PPO", "TD7", "Algorithm", "NonFiniteUpdateError", "OffPolicy", "algorithm_class"]


def algorithm_class(name: str) -> type[Algorithm]:
    """Return the class that the parameter `algorithm` names."""
    found = load_named("algorithm", ALGORITHMS.get(name, name))
    if not (inspect.isclass(found) and issubclass(found, Algorithm)):
        raise RosPpoError(f"algorithm {name} must be a subclass of ros_ppo.algorithms.Algorithm")
    if missing := sorted(found.__abstractmethods__):
        raise RosPpoError(f"algorithm {name} lacks the method {', '.join(missing)}")
    return found


def with_own_parameters(settings: Settings, algorithm: type[Algorithm]) -> Settings:
    """Validate `algorithm_parameters.*`, and add their defaults so that the run stores them."""
    own = algorithm_parameters(algorithm.Parameters, settings).model_dump(mode="json")
    return with_changes(settings, flatten(own, "algorithm_parameters.")) if own else settings
