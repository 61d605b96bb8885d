"""Regulated pure pursuit as a policy's file, so that it gets the same ranges, routes and guard."""

import argparse
import json
from pathlib import Path

import onnx
import torch
from torch import nn

from ros_ppo.acting.actor import Actor, with_weights
from ros_ppo.acting.deployed import trained_parameters
from ros_ppo.acting.vision import joined, separated
from ros_ppo.learning.evaluation import arena_for, play
from ros_ppo.models.graph import ActorGraph
from ros_ppo.navigation.tracking import LOOKAHEAD
from ros_ppo.robot.body import body_of
from ros_ppo.sensors.scans import sector_edges
from ros_ppo.settings.parameters import from_parameters

CHOICES = {
    "turn_above": (0.3, 0.5, 0.8),
    "slow_within": (0.05, 0.15, 0.3),
    "braking": (0.3, 1.0),
    "far_share": (0.0, 0.25),
}
_TUNING_SEED = 1


class Pursuit(nn.Module):
    """It turns on the spot, and slows for bends and near things. The guard stops it."""

    memory_size = 0

    def __init__(self, settings, tuning):
        super().__init__()
        self.settings, self.tuning = settings, tuning

    def act(self, seen, memory):
        settings, tuned, near = self.settings, self.tuning, self.settings.observations["near"]
        (top_speed, top_turn), radius = settings.action.high, body_of(settings.robot).half_width
        edges = torch.tensor(sector_edges(near)).float()
        ranges, angles = seen["near"] * near.max_range, (edges[1:] + edges[:-1]) / 2
        along, beside = ranges * angles.cos(), ranges * angles.sin()
        depth = (radius**2 - beside**2).clamp(min=0).sqrt()
        free = torch.where((along > 0) & (depth > 0), along - depth, 9.0).amin(1)
        bearing, far = seen["goal_bearing"][:, 0], seen["goal_bearing_far"][:, 0]
        bearing = bearing + tuned["far_share"] * (far - bearing).clamp(-0.5, 0.5)
        curvature = 2 * bearing.sin() / LOOKAHEAD[0]
        speed = top_speed * ((ranges.amin(1) - radius) / tuned["slow_within"]).clamp(0.25, 1)
        speed = torch.minimum(speed, top_turn / curvature.abs().clamp(min=1e-6))
        room = (free - settings.guard.stop_gap).clamp(min=0.002)
        speed = torch.minimum(speed, (2 * tuned["braking"] * room).sqrt())
        speed = torch.where(bearing.abs() > tuned["turn_above"], 0.0, speed)
        turn = torch.where(speed > 0, speed * curvature, 3 * bearing)
        mean = torch.stack([2 * speed / top_speed - 1, turn / top_turn], 1)
        unused = sum(0 * each[:, :1] for each in seen.values())  # Or the graph would drop them.
        return torch.cat([mean, unused.expand_as(mean)], 1), memory


def model_like(path, settings, tuning):
    """Return pure pursuit with the observations of a policy: with its vision, and without."""
    actor = Actor.load(path)
    graph = ActorGraph(Pursuit(settings, tuning), actor.spec).serialized
    model = with_weights(graph, {}, {"ros_ppo.settings": actor.metadata["ros_ppo.settings"]})
    if not actor.vision:
        return model, model
    vision = onnx.load_from_string(separated(Path(path).read_bytes())[1])
    onnx.helper.set_model_props(vision, {"ros_ppo.view": actor.metadata["ros_ppo.view"]})
    return joined(model, vision.SerializeToString()), model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a policy of camera.yaml or depth.yaml")
    parser.add_argument("output")
    parser.add_argument("--trips", type=int, default=200, help="for each value that is tried")
    parser.add_argument("--tuning", type=json.loads, help="as printed by an earlier run")
    args = parser.parse_args()
    settings = from_parameters(trained_parameters(args.model))

    def worth(tuning):
        """Score it in generated homes, where the policy trained."""
        actor = Actor(model_like(args.model, settings, tuning)[1])
        played = play(actor, arena_for(settings, args.trips, _TUNING_SEED), args.trips)
        won = [each.episode.length for each in played if each.episode.ending == "success"]
        print(json.dumps(tuning), f"{len(won)} of {args.trips}", flush=True)
        return len(won) - sum(won) / max(len(won), 1) / 100

    best = args.tuning or {name: values[len(values) // 2] for name, values in CHOICES.items()}
    most = 0 if args.tuning else worth(best)
    for name, values in {} if args.tuning else CHOICES.items():
        for value in sorted(set(values) - {best[name]}):
            if (tried := worth(best | {name: value})) > most:
                most, best[name] = tried, value
    print("chosen:", json.dumps(best))
    Path(args.output).write_bytes(model_like(args.model, settings, best)[0])


if __name__ == "__main__":
    main()
