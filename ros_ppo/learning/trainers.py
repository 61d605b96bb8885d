"""An algorithm with its journal."""

from pathlib import Path

from ros_ppo.algorithms import algorithm_class
from ros_ppo.learning.journal import Journal
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec
from ros_ppo.wire.messages import Sourced


class Trainer:
    def __init__(self, spec: Spec, settings: Settings, run_dir: Path) -> None:
        self.algorithm = algorithm_class(settings.algorithm)(spec, settings)
        self.explorer, self.deployed = self.algorithm.explorer, self.algorithm.deployed
        self._journal = Journal(run_dir / "replay", spec, settings.replay.capacity)

    def start(self, demonstrations: list[Sourced], *, resumed: bool) -> None:
        self.algorithm.start(demonstrations, self._journal.read(), resumed=resumed)

    def train(self, segments: list[Sourced], step: int) -> dict[str, float]:
        if not self.algorithm.on_policy:
            self._journal.write(segments, step)
        return self.algorithm.learn(segments, step)


make_trainer = Trainer
