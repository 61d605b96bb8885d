"""The policy node: drives the robot with an exported model, and learns nothing."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ros_ppo.acting.deployed import DeployedPolicy, load_policy
from ros_ppo.experience import Episode
from ros_ppo.nodes import goal_status
from ros_ppo.nodes.driving import DrivingNode
from ros_ppo.nodes.runtime import run
from ros_ppo.nodes.topics import latched_qos
from ros_ppo.runs.episode_log import CLIP_FRAMES, EpisodeLog, Played
from ros_ppo.runs.scores import describe_evaluation, evaluation_scores
from ros_ppo.runs.trip_results import TripResults
from ros_ppo.spec import Array


class Policy(DrivingNode):
    def __init__(self) -> None:
        super().__init__("policy")
        actor, settings = load_policy(self.settings)
        self._policy = DeployedPolicy(actor, settings)
        self._scored: list[Episode] = []
        folder = settings.episode.log_dir
        self._log = EpisodeLog(Path(folder).expanduser()) if folder else None
        self._seen: deque[Array] = deque(maxlen=CLIP_FRAMES)
        self._commands_seen = self._trip = 0
        self._trips, self._by_trip = TripResults(), False
        self.drive(settings, self._policy)
        if (
            settings.episode.count
            and settings.goal.requested
            and not settings.team.robots
            and not settings.lockstep
        ):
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
        for result in self._trips.ended_by_goal_node(
            self._trip if self._policy.in_episode else None
        ):
            self._score(result)
        return wait

    def _on_goal_status(self, message: Any) -> None:
        status, self._by_trip = goal_status.from_message(message), True
        self._trips.on_status(status.trip, status.state)

    def _on_command(self) -> None:
        loop = self.loop
        self._commands_seen, self._trip = loop.commands_sent, loop.team[0].goal.trip
        if self._log and loop.spec and (camera := loop.spec.first_camera):
            self._seen.append(loop.spec.observations[camera].viewable(loop.observation[camera][0]))

    def _score(self, episode: Episode | None) -> None:
        if episode is None or self.done:
            return
        self._scored.append(episode)
        self.done = len(self._scored) >= self.settings.episode.count
        if self._log:
            has_clip = episode.ending != "success" and episode.length
            self._log.write(
                Played(episode, list(self._seen)[-episode.length :] if has_clip else [])
            )
        elif self.done:
            has_goal = bool(self.settings.distance.topic)
            scores = evaluation_scores(self._scored, defines_success=has_goal)
            self.get_logger().info(describe_evaluation(scores))


def main(argv: Sequence[str] | None = None) -> int:
    return run(Policy, argv)
