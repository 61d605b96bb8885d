"""The policy node: drives the robot with an exported model, and learns nothing."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ros_ppo.acting.deployed import DeployedPolicy, load_policy
from ros_ppo.experience import Episode
from ros_ppo.nodes import goal_status
from ros_ppo.nodes.driving import DrivingNode
from ros_ppo.nodes.runtime import run
from ros_ppo.nodes.topics import latched_qos
from ros_ppo.runs.episode_log import EpisodeLog, FailureClips, Played
from ros_ppo.runs.evaluations import Evaluation
from ros_ppo.runs.scores import describe_evaluation
from ros_ppo.runs.trip_results import TripResults


class Policy(DrivingNode):
    def __init__(self) -> None:
        super().__init__("policy")
        actor, settings = load_policy(self.settings)
        self._policy = DeployedPolicy(actor, settings)
        has_goal = bool(settings.distance.topic)
        self._evaluation = Evaluation(settings.period, defines_success=has_goal)
        folder = settings.episode.log_dir
        self._log = EpisodeLog(Path(folder).expanduser()) if folder else None
        self._clips = FailureClips(actor.spec)
        self._commands_seen = self._trip = 0
        self._trips, self._by_trip = TripResults(), False
        self.drive(settings, self._policy)
        gets_goals = settings.goal.requested and not (settings.team.robots or settings.lockstep)
        if settings.episode.count and gets_goals:
            topic, qos = goal_status.TOPIC, latched_qos(10)
            self.create_subscription(goal_status.TYPE, topic, self._on_goal_status, qos)

    def tick(self) -> float:
        wait, count = super().tick(), self.settings.episode.count
        while self._policy.episodes:
            episode = self._policy.episodes.pop(0)
            if not count:
                self.get_logger().info(f"{episode.ending} after {episode.length} steps")
            elif self._by_trip:
                self._score(self._trips.on_episode(self._trip, episode))
            elif episode.ending != "interrupted":  # An interruption is not the policy's fault.
                self._score(episode)
        if self.loop.commands_sent > self._commands_seen:
            self._on_command()
        driving = self._trip if self._policy.in_episode else None
        for result in self._trips.ended_by_goal_node(driving):
            self._score(result)
        return wait

    def _on_goal_status(self, message: Any) -> None:
        status, self._by_trip = goal_status.from_message(message), True
        self._trips.on_status(status.trip, status.state)

    def _on_command(self) -> None:
        loop = self.loop
        self._commands_seen, self._trip = loop.commands_sent, loop.team[0].goal.trip
        if self._log and (camera := self._clips.camera):
            self._clips.record(loop.observation[camera][:1].copy())

    def _score(self, episode: Episode | None) -> None:
        if episode is None or self.done:
            return
        self._evaluation.add(played := Played(episode, self._clips.clip(episode)))
        self.done = len(self._evaluation.episodes) >= self.settings.episode.count
        if self._log:  # `ros-ppo eval` reads the log, and prints the score.
            self._log.write(played)
        elif self.done:
            self.get_logger().info(describe_evaluation(self._evaluation.scores()))


def main(argv: Sequence[str] | None = None) -> int:
    return run(Policy, argv)
