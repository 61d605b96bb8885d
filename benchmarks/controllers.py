"""What drives in the navigation benchmarks: a policy, pure pursuit, and pytorch-mppi.

All three get the same scans, speeds and routes, and those routes are planned again round what
the scanner sees. Each is called with the robots that need a command, and returns one for each.
"""

import math

import cv2
import numpy as np

from ros_ppo.navigation.planner import SPACING


def route_ahead(arena, robots, metres):
    """Yield the first metres of each robot's route, in its own frame."""
    for robot, (x, y, yaw) in zip(robots, arena.scene.believed(arena.poses)[robots], strict=True):
        cos, sin = math.cos(yaw), math.sin(yaw)
        path = arena.scene.routes.path(robot)[: round(metres / SPACING) + 1]
        yield (path - (x, y)) @ np.array([[cos, -sin], [sin, cos]])


class Policy:
    def __init__(self, task, actor):
        self._task, self._actor = task, actor
        self._memory = np.zeros((task.streams, actor.memory_size), np.float32)

    def reset(self, robot):
        self._memory[robot] = 0

    def __call__(self, robots):
        seen = {key: self._task.observation[key][robots] for key in self._actor.spec.observations}
        decision = self._actor.act(seen, self._memory[robots])
        if self._actor.memory_size:
            self._memory[robots] = decision.next_memory
        return decision.command


class PurePursuit:
    """Regulated: it turns on the spot, slows for bends and near things, and stops short of them."""

    CHOICES = {
        "lookahead": (0.2, 0.3, 0.4, 0.6),
        "turn_above": (0.3, 0.5, 0.8),
        "slow_within": (0.05, 0.15, 0.3, 0.6),
        "braking": (0.3, 0.6, 1.0, 2.0),
        "spare": (0.0, 0.02, 0.05),
    }

    def __init__(self, task, **tuning):
        self._arena, self._tuning = task.arena, tuning

    def reset(self, robot):
        """It remembers nothing."""

    def __call__(self, robots):
        arena, tuned, settings = self._arena, self._tuning, self._arena.settings
        (top_speed, top_turn), radius = settings.action.high, settings.arena.robot_radius
        x, y = np.array([path[-1] for path in route_ahead(arena, robots, tuned["lookahead"])]).T
        bearing, curvature = np.arctan2(y, x), 2 * y / np.maximum(x * x + y * y, 1e-6)
        ranges, angles = arena.scans(robots).clip(0, 10), arena.angles()
        # How far it can drive straight on before it touches something, or its guard stops it.
        along, beside = ranges * np.cos(angles), ranges * np.sin(angles)
        depth = np.sqrt(np.maximum(radius**2 - beside**2, 0))
        free = np.where((along > 0) & (depth > 0), along - depth, np.inf).min(1)
        cone = ranges[:, np.abs(angles) <= settings.guard.stop_angle].min(1)
        free = np.minimum(free, cone - settings.guard.stop_distance) - tuned["spare"]
        speed = top_speed * np.clip((ranges.min(1) - radius) / tuned["slow_within"], 0.25, 1)
        speed = np.minimum(speed, top_turn / np.maximum(np.abs(curvature), 1e-6))
        speed = np.minimum(speed, np.sqrt(2 * tuned["braking"] * np.maximum(free - 0.03, 0)))
        speed[np.abs(bearing) > tuned["turn_above"]] = 0
        turn = np.where(speed > 0, speed * curvature, 3 * bearing)
        return np.column_stack([speed, turn.clip(-top_turn, top_turn)])


class Mppi:
    """pytorch-mppi, with the base's accelerations, a costmap of the scan, and the guard's cone."""

    CHOICES = {
        "samples": (256, 512),
        "horizon": (12, 20, 30),
        "temperature": (0.02, 0.05, 0.15),
        "noise": (0.3, 0.6),
        "berth": (0.1, 0.2, 0.4),
        "nearness": (0.5, 1.5, 4.0),
        "spare": (0.02, 0.04, 0.06),
        "heading": (0.1, 0.3),
    }
    _CELL, _SIDE = 0.025, 200

    def __init__(self, task, **tuning):
        import torch
        from pytorch_mppi import MPPI

        torch.set_num_threads(1)
        torch.manual_seed(0)
        self._torch, self._arena, self._tuning = torch, task.arena, tuning
        self._settings = settings = task.arena.settings
        low, high = torch.tensor(settings.action.low), torch.tensor(settings.action.high)
        self._change = torch.tensor(settings.arena.max_acceleration) * settings.period
        self._reach = settings.action.top_speed * settings.period * tuning["horizon"] + 0.6
        self._solvers = [
            MPPI(
                self._dynamics,
                lambda state, _: self._nothing,
                5,
                torch.diag((high * tuning["noise"]) ** 2),
                num_samples=tuning["samples"],
                horizon=tuning["horizon"],
                terminal_state_cost=self._cost,
                lambda_=tuning["temperature"],
                u_min=low,
                u_max=high,
                U_init=torch.zeros(tuning["horizon"], 2),
                sample_null_action=True,
            )
            for _ in range(task.streams)
        ]
        self._nothing = torch.zeros(tuning["samples"])

    def reset(self, robot):
        self._solvers[robot].U.zero_()

    def __call__(self, robots):
        arena, torch, commands = self._arena, self._torch, []
        angles, guard = arena.angles(), self._settings.guard
        rays = np.column_stack([np.cos(angles), np.sin(angles)])
        routes = route_ahead(arena, robots, self._reach)
        for robot, ranges, path in zip(robots, arena.scans(robots), routes, strict=True):
            cells = (ranges.clip(0, 99)[:, None] * rays / self._CELL + self._SIDE / 2).astype(int)
            cells = cells[((cells >= 0) & (cells < self._SIDE)).all(1)]
            free = np.ones((self._SIDE, self._SIDE), np.uint8)
            free[cells[:, 0], cells[:, 1]] = 0
            self._room = torch.from_numpy(cv2.distanceTransform(free, cv2.DIST_L2, 5) * self._CELL)
            self._path = torch.from_numpy(path.astype(np.float32))
            state = torch.tensor([0, 0, 0, *arena.velocities[robot, ::2]], dtype=torch.float32)
            with torch.no_grad():
                speed, turn = self._solvers[robot].command(state).tolist()
            # A mean of samples is never exactly 0, which is all that the guard would then allow.
            ahead = ranges[np.abs(angles) <= guard.stop_angle].min() - guard.stop_distance
            commands.append((speed if ahead > 0.02 + 0.15 * speed else 0.0, turn))
        return np.array(commands)

    def _dynamics(self, state, command):
        torch, period = self._torch, self._settings.period
        speeds = state[:, 3:] + (command - state[:, 3:]).clamp(-self._change, self._change)
        yaw, step = state[:, 2] + speeds[:, 1] * period, speeds[:, 0] * period
        x, y = state[:, 0] + step * yaw.cos(), state[:, 1] + step * yaw.sin()
        return torch.stack([x, y, yaw, speeds[:, 0], speeds[:, 1]], 1)

    def _clearance(self, points):
        cells = (points / self._CELL + self._SIDE / 2).long().clamp(0, self._SIDE - 1)
        return self._room[cells[..., 0], cells[..., 1]] - self._settings.arena.robot_radius

    def _cost(self, states, _):
        torch, tuned, settings = self._torch, self._tuning, self._settings
        points, yaw = states[0, ..., :2], states[0, ..., 2]
        facing = torch.stack([yaw.cos(), yaw.sin()], -1)
        room = self._clearance(points)
        nose = max(settings.guard.stop_distance - settings.arena.robot_radius, 0)
        tightest = torch.minimum(room, self._clearance(points + nose * facing))
        cost = 300 * (tuned["spare"] - tightest).clamp(min=0).mean(1)
        cost += tuned["nearness"] * ((1 - room / tuned["berth"]).clamp(min=0) ** 2).mean(1)
        # At three times: the way back to the route plus what is left of it, and the heading.
        times = [tuned["horizon"] * third // 3 - 1 for third in (1, 2, 3)]
        left = SPACING * torch.arange(len(self._path) - 1, -1, -1)
        to_go, joins = (1.5 * torch.cdist(points[:, times], self._path[None]) + left).min(-1)
        towards = self._path[(joins + 3).clamp(max=len(self._path) - 1)] - points[:, times]
        off = torch.atan2(towards[..., 1], towards[..., 0]) - yaw[:, times]
        off = ((off + math.pi) % math.tau - math.pi).abs()
        return cost + (to_go + tuned["heading"] * off).sum(1)
