"""One robot's topics together with the task that judges them."""

from types import SimpleNamespace

from ros_ppo.task.task import Readings, Task
from ros_ppo.task.topics import RobotTopics


class JudgedRobot(RobotTopics):
    def __init__(self, settings):
        super().__init__(settings)
        self.task = Task(settings)

    def begin(self):
        return {k: a[0] for k, a in self.task.begin(Readings.of([super().begin()])).items()}

    def step(self):
        readings = Readings.of([self.read()])
        outcome = self.task.step(self.command[None], readings, 0.1)
        return SimpleNamespace(
            observation={key: array[0] for key, array in outcome.observation.items()},
            reward_terms=outcome.reward_terms[0],
            ending=outcome.endings[0],
            executed=self.command if self.taken_over else None,
        )
