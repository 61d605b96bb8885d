"""The policy node: drives the robot with an exported model, and learns nothing."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from ros_ppo.acting.deployed import DeployedPolicy, load_policy
from ros_ppo.experience import Episode
from ros_ppo.nodes.driving import DrivingNode
from ros_ppo.nodes.runtime import run
from ros_ppo.runs.episode_log import CLIP_FRAMES, EpisodeLog, Played
from ros_ppo.runs.scores import describe_evaluation, evaluation_scores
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
        self._commands_seen = 0
        self.drive(settings, self._policy)

    def tick(self) -> float:
        wait, count = super().tick(), self.settings.episode.count
        while self._policy.episodes:
            episode = self._policy.episodes.pop(0)
            if not count:
                self.get_logger().info(f"{episode.ending} after {episode.length} steps")
            elif episode.ending != "interrupted":  # That says nothing about the policy.
                self._scored.append(episode)
                self._record(episode)
        if self._log:
            self._watch()
        if count and len(self._scored) >= count:
            self._finish()
        return wait

    def _watch(self) -> None:
        loop = self.loop
        if (
            loop.spec
            and (camera := loop.spec.first_camera)
            and loop.commands_sent > self._commands_seen
        ):
            self._commands_seen = loop.commands_sent
            self._seen.append(loop.spec.observations[camera].viewable(loop.observation[camera][0]))

    def _record(self, episode: Episode) -> None:
        if self._log:
            failed = episode.ending != "success"
            self._log.write(Played(episode, list(self._seen)[-episode.length :] if failed else []))

    def _finish(self) -> None:
        scores = evaluation_scores(self._scored, defines_success=bool(self.settings.distance.topic))
        if not self._log:
            self.get_logger().info(describe_evaluation(scores))
        self.done = True


def main(argv: Sequence[str] | None = None) -> int:
    return run(Policy, argv)
