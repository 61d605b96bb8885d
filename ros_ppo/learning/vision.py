"""Trains the colour camera's network, on generated frames or on a robot's own."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable

import numpy as np
import torch

from ros_ppo.acting.vision import Vision
from ros_ppo.errors import RosPpoError
from ros_ppo.models.devices import choose_device
from ros_ppo.models.vision import RangeNetwork
from ros_ppo.runs.checkpoints import Checkpoint
from ros_ppo.settings import Settings
from ros_ppo.settings.hints import TEACHER_HINT, VIEW_HINT
from ros_ppo.settings.ranges import SIGHT
from ros_ppo.settings.view import View
from ros_ppo.spec import Array, Arrays, under
from ros_ppo.wire.messages import Segment

_BATCH = 64
_RATE, _WARM_UP, _PASSES = 4e-3, 0.02, 3  # For generated frames. The warm-up is a share of them.
# A robot gives few frames, so each is used often. A low learning rate prevents forgetting.
_TAUGHT_RATE, _TAUGHT_PASSES, _FRAMES_KEPT = 6e-4, 24, 20_000
_NEAR = 1.5  # Metres within which an obstacle counts in the error metrics.


class VisionLearner:
    """`model` is the network as ONNX, and `frames` counts the generated frames that it has seen."""

    def __init__(self, settings: Settings, saved: Checkpoint | None) -> None:
        torch.manual_seed(settings.seed)
        self._settings, self._device = settings, choose_device(settings.device)
        self._network = RangeNetwork(view := View.of(settings)).to(self._device)
        self.frames = 0
        if saved and saved.vision:
            if (trained := Vision(saved.vision).view) != view:
                raise RosPpoError(
                    f"the saved network sees {trained}, but arena.camera, arena.width and "
                    f"arena.height give {view}: use that run's values, or train a new run"
                )
            weights = under("vision/weights/", saved.state)
            self._network.load_state_dict({k: torch.tensor(v) for k, v in weights.items()})
            self.frames = int(saved.state["vision/frames"])
        self._optimizer = torch.optim.AdamW(
            self._network.parameters(), weight_decay=0.02, fused=True
        )
        self._rng = np.random.default_rng([settings.seed, self.frames])
        self._taught: deque[tuple[Array, Array]] = deque(maxlen=_FRAMES_KEPT)
        self.model = self._network.exported()

    def state(self) -> Arrays:
        weights = self._network.state_dict(prefix="vision/weights/")
        return {"vision/frames": np.array(self.frames)} | {
            k: v.cpu().numpy() for k, v in weights.items()
        }

    def learn_generated(self, views: Array, ranges: Array) -> dict[str, float]:
        """Learn from the next part of `pretrain.frames`. Return the errors before learning."""
        figures, total = self._errors(views, ranges), self._settings.pretrain.frames
        order = np.concatenate([self._rng.permutation(len(views)) for _ in range(_PASSES)])
        for start in range(0, len(order), _BATCH):
            done = (self.frames + (start + 1) / _PASSES) / total
            rate = _RATE * min(done / _WARM_UP, 1, 2 * (1 - done) + 0.01)
            chosen = order[start : start + _BATCH]
            self._gradient_step(views[chosen], ranges[chosen], rate)
        self.frames, self.model = self.frames + len(views), self._network.exported()
        return figures

    def learn_taught(self, segments: Iterable[Segment], progress: float) -> dict[str, float]:
        """Learn from a robot's new and earlier frames. Return the errors on the new frames."""
        seen = [each.rollout for each in segments if VIEW_HINT in each.rollout.observations]
        if not seen:
            return {}
        views, ranges = (
            np.concatenate([each.observations[name][each.active] for each in seen])
            for name in (VIEW_HINT, TEACHER_HINT)
        )
        figures = self._errors(views, ranges)
        self._taught.extend(zip(views, ranges, strict=True))
        for _ in range(math.ceil(_TAUGHT_PASSES * len(views) / _BATCH)):
            chosen = (self._taught[i] for i in self._rng.integers(len(self._taught), size=_BATCH))
            views, ranges = map(np.array, zip(*chosen, strict=True))
            self._gradient_step(views, ranges, _TAUGHT_RATE * max(1 - progress, 0.1))
        self.model = self._network.exported()
        return figures

    def _gradient_step(self, views: Array, ranges: Array, rate: float) -> None:
        seen, wanted = (torch.from_numpy(each).to(self._device) for each in (views, ranges))
        if self._rng.random() < 0.5:
            seen, wanted = seen.flip(2), wanted.flip(1)
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.zero_grad()
        self._network.train().loss(seen, wanted, self._settings.ppo.precision).backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 2.0, foreach=True)
        self._optimizer.step()

    def _errors(self, views: Array, ranges: Array) -> dict[str, float]:
        some, height = slice(None, None, len(views) // 512 + 1), self._network.view.height
        nearest = 1 / math.tan(-self._network.view.bottom)  # The network gives none below its view.
        true = np.where(ranges[some] > 0, ranges[some].clip(nearest), 0)
        return range_errors(Vision(self.model)(views[some].copy()) * height, true * height)


def range_errors(found: Array, true: Array) -> dict[str, float]:
    """Return error metrics for ranges in metres. A true range of 0 is unknown.

    A miss is a near obstacle whose predicted range is over 4/3 of the true range. A false alarm is
    a near prediction below half of the true range.
    """
    found, true = found[true > 0].clip(max=SIGHT), true[true > 0].clip(max=SIGHT)
    if not (near := true < _NEAR).any():
        return {}
    return {
        "range_error": float(np.median(np.abs(found / true - 1)[near])),
        "range_misses": float(np.mean((found > true * 4 / 3)[near])),
        "range_false_alarms": float(np.mean((found < _NEAR) & (found < true / 2))),
    }
