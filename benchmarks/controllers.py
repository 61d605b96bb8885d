"""What drives in the navigation benchmarks: a policy, pure pursuit, and pytorch-mppi.

All three get the same scans, speeds and routes, and those routes are planned again round what
the scanner sees. Each is called with the robots that need a command, and returns one for each.
"""

import math

import cv2
import numpy as np
from numba import njit

from ros_ppo.navigation.planner import SPACING

_CELL, _SIDE = 0.025, 200  # Of MPPI's costmap.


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
        (top_speed, top_turn), radius = settings.action.high, arena.body.half_width
        x, y = np.array([path[-1] for path in route_ahead(arena, robots, tuned["lookahead"])]).T
        bearing, curvature = np.arctan2(y, x), 2 * y / np.maximum(x * x + y * y, 1e-6)
        ranges, angles = arena.scans(robots).clip(0, 10), arena.scan().bearings
        # How far it can drive straight on before it touches something.
        along, beside = ranges * np.cos(angles), ranges * np.sin(angles)
        depth = np.sqrt(np.maximum(radius**2 - beside**2, 0))
        free = np.where((along > 0) & (depth > 0), along - depth, np.inf).min(1)
        free -= settings.guard.stop_gap + tuned["spare"]
        speed = top_speed * np.clip((ranges.min(1) - radius) / tuned["slow_within"], 0.25, 1)
        speed = np.minimum(speed, top_turn / np.maximum(np.abs(curvature), 1e-6))
        speed = np.minimum(speed, np.sqrt(2 * tuned["braking"] * np.maximum(free - 0.03, 0)))
        speed[np.abs(bearing) > tuned["turn_above"]] = 0
        turn = np.where(speed > 0, speed * curvature, 3 * bearing)
        return np.column_stack([speed, turn.clip(-top_turn, top_turn)])


class Mppi:
    """pytorch-mppi, with the base's accelerations, a costmap of the scan, and the guard's gap."""

    CHOICES = {
        "samples": (256, 512),
        "horizon": (12, 20, 30),
        "temperature": (0.005, 0.015, 0.05, 0.15),
        "noise": (0.3, 0.6),
        "berth": (0.1, 0.2, 0.4),
        "nearness": (0.5, 1.5, 4.0),
        "spare": (0.02, 0.04, 0.06),
        "heading": (0.1, 0.3),
    }

    def __init__(self, task, **tuning):
        import torch
        from pytorch_mppi import MPPI

        torch.set_num_threads(1)
        torch.manual_seed(0)
        self._torch, self._arena, settings = torch, task.arena, task.arena.settings
        low, high = np.array(settings.action.low), np.array(settings.action.high)
        change = np.multiply(settings.robot.max_acceleration, settings.period)
        self._limits, radius = np.array([low, high, change]), task.arena.body.half_width
        self._reach = settings.action.top_speed * settings.period * tuning["horizon"] + 0.6
        body = radius, settings.guard.stop_gap
        weights = tuple(tuning[name] for name in ("spare", "nearness", "berth", "heading"))
        noise, nothing = high * tuning["noise"], torch.zeros(tuning["samples"])

        def dynamics(state, command):
            return torch.from_numpy(
                _moved(state.numpy(), command.numpy(), self._limits, settings.period)
            )

        # The library's own price on commands holds the robot to half speed, so most is refunded.
        refund = torch.tensor(0.95 * tuning["temperature"] / noise**2).float()

        def cost(states, commands):
            costs = _cost(states[0].numpy(), self._room, self._path, body, weights)
            return (
                torch.from_numpy(costs) - commands[0].flatten(1) @ (self._mean * refund).flatten()
            )

        self._solvers = [
            MPPI(
                dynamics,
                lambda state, _: nothing,
                5,
                torch.diag(torch.tensor(noise**2).float()),
                num_samples=tuning["samples"],
                horizon=tuning["horizon"],
                terminal_state_cost=cost,
                lambda_=tuning["temperature"],
                # Wider than the robot's, or the mean of the samples would never reach top speed.
                u_min=torch.tensor(low - noise).float(),
                u_max=torch.tensor(high + noise).float(),
                u_init=torch.tensor([high[0] / 2, 0]).float(),
                U_init=torch.zeros(tuning["horizon"], 2),
                sample_null_action=True,
            )
            for _ in range(task.streams)
        ]

    def reset(self, robot):
        self._solvers[robot].U.zero_()

    def __call__(self, robots):
        arena, torch, commands = self._arena, self._torch, []
        angles = arena.scan().bearings
        rays = np.column_stack([np.cos(angles), np.sin(angles)])
        routes = route_ahead(arena, robots, self._reach)
        for robot, ranges, path in zip(robots, arena.scans(robots), routes, strict=True):
            cells = (ranges.clip(0, 99)[:, None] * rays / _CELL + _SIDE / 2).astype(int)
            cells = cells[((cells >= 0) & (cells < _SIDE)).all(1)]
            free = np.ones((_SIDE, _SIDE), np.uint8)
            free[cells[:, 0], cells[:, 1]] = 0
            self._room, self._path = cv2.distanceTransform(free, cv2.DIST_L2, 5), path
            state = torch.tensor([0, 0, 0, *arena.velocities[robot, ::2]], dtype=torch.float32)
            solver = self._solvers[robot]
            solver.shift_nominal_trajectory()
            self._mean = solver.U
            commands.append(solver.command(state, shift_nominal_trajectory=False).tolist())
        return np.clip(commands, *self._limits[:2])


# MPPI's model and cost are compiled, as a deployed one's would be. In torch they take far longer.
@njit(cache=True, fastmath=True)
def _moved(states, commands, limits, period):
    """A state is x, y, yaw, speed and turn rate."""
    after = np.empty((len(states), 5), np.float32)
    for k in range(len(states)):
        for axis in range(2):
            low, high, most = limits[0, axis], limits[1, axis], limits[2, axis]
            change = min(max(commands[k, axis], low), high) - states[k, 3 + axis]
            after[k, 3 + axis] = states[k, 3 + axis] + min(max(change, -most), most)
        after[k, 2] = states[k, 2] + after[k, 4] * period
        after[k, 0] = states[k, 0] + after[k, 3] * period * math.cos(after[k, 2])
        after[k, 1] = states[k, 1] + after[k, 3] * period * math.sin(after[k, 2])
    return after


@njit(cache=True, fastmath=True)
def _clearance(room, x, y):
    u, v = int(x / _CELL + _SIDE / 2), int(y / _CELL + _SIDE / 2)
    return room[u, v] * _CELL if 0 <= u < _SIDE and 0 <= v < _SIDE else 9.0


@njit(cache=True, fastmath=True)
def _cost(states, room, path, body, weights):
    (radius, nose), (spare, nearness, berth, heading) = body, weights
    costs, horizon = np.zeros(len(states), np.float32), states.shape[1]
    for k in range(len(states)):
        for t in range(horizon):
            x, y, yaw = states[k, t, 0], states[k, t, 1], states[k, t, 2]
            gap = _clearance(room, x, y) - radius
            in_front = _clearance(room, x + nose * math.cos(yaw), y + nose * math.sin(yaw)) - radius
            costs[k] += 300 * max(spare - min(gap, in_front), 0) / horizon
            costs[k] += nearness * max(1 - gap / berth, 0) ** 2 / horizon
            if (horizon - 1 - t) % math.ceil(horizon / 3) == 0:
                costs[k] += _to_go(path, x, y, yaw, heading)
    return costs


@njit(cache=True, fastmath=True)
def _to_go(path, x, y, yaw, heading):
    """The way back to the route, what is left of it from there, and the turn towards it."""
    least, join = 1e9, 0
    for i in range(len(path)):
        back = math.sqrt((path[i, 0] - x) ** 2 + (path[i, 1] - y) ** 2)
        total = 1.5 * back + SPACING * (len(path) - 1 - i)
        if total < least:
            least, join = total, min(i + 3, len(path) - 1)
    off = math.atan2(path[join, 1] - y, path[join, 0] - x) - yaw
    return least + heading * abs((off + math.pi) % math.tau - math.pi)
