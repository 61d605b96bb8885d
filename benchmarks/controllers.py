"""The policy's peers in the navigation benchmarks: pure pursuit, and pytorch-mppi.

They get the same scans, speeds and routes as the policy, and those routes are planned again round
what the scanner sees. Among crowds, MPPI also gets the same tracks.
"""

import math

import cv2
import numpy as np
from numba import njit

from ros_ppo.acting.actor import Decision
from ros_ppo.navigation.planner import SPACING
from ros_ppo.navigation.poses.following import AHEAD
from ros_ppo.navigation.poses.paths import LEVER
from ros_ppo.robot.drives import twists_of
from ros_ppo.sensors.tracker import moving, still

_CELL, _SIDE = 0.025, 200  # Of MPPI's costmap.


def route_ahead(arena, robots, metres):
    """Yield the first metres of each robot's route, in its own frame."""
    for robot, (x, y, yaw) in zip(robots, arena.scene.believed(arena.poses)[robots], strict=True):
        cos, sin = math.cos(yaw), math.sin(yaw)
        path = arena.scene.routes.path(robot)[: round(metres / SPACING) + 1]
        yield (path - (x, y)) @ np.array([[cos, -sin], [sin, cos]])


class Controller:
    """Stands in the place of an `Actor`. It drives only the first `trips` episodes."""

    def __init__(self, task, trips, tuning):
        self._arena, self._trips, self._tuning = task.arena, trips, tuning
        self._episodes = task.arena.episodes.copy()

    def act(self, *_):
        arena = self._arena
        for robot in np.flatnonzero(arena.episodes != self._episodes):
            self.reset(robot)
        self._episodes, commands = (
            arena.episodes.copy(),
            np.zeros((len(arena.robots), len(arena.settings.action.low))),
        )
        robots = np.flatnonzero(arena.episodes < self._trips)
        commands[robots] = self.commands(robots)
        return Decision(commands, commands, np.zeros(len(commands)), None)

    def reset(self, robot):
        """Forget the last episode."""


class PurePursuit(Controller):
    """Regulated: it turns on the spot, slows for bends and near things, and stops short of them."""

    CHOICES = {
        "lookahead": (0.2, 0.3, 0.4, 0.6),
        "turn_above": (0.3, 0.5, 0.8),
        "slow_within": (0.05, 0.15, 0.3, 0.6),
        "braking": (0.3, 0.6, 1.0, 2.0),
        "spare": (0.0, 0.02, 0.05),
    }

    def commands(self, robots):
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


class PoseTracker(Controller):
    """Follows a route of poses by Kanayama's control law, from the same observation as a policy."""

    CHOICES = {
        "preview": (0.1, 0.2, 0.3),
        "braking": (0.2, 0.35, 0.6),
        "sideways": (2.0, 5.0, 10.0),
        "heading": (2.0, 4.0, 7.0),
        "narrow": (0.05, 0.1, 0.2, 0.4),
    }

    def commands(self, robots):
        routes = self._arena.guidance["goal_poses"][robots].reshape(len(robots), len(AHEAD), 4)
        speeds = np.hypot(*self._arena.velocities[robots, :2].T)
        return np.array([self._command(*each) for each in zip(routes, speeds, strict=True)])

    def _command(self, route, speed):
        settings, tuned = self._arena.settings, self._tuning
        low, high = twists_of(np.array([settings.action.low, settings.action.high]))
        steps, gaps = np.diff(route[:, :3], axis=0), route[:, 3]
        lengths = np.linalg.norm(steps * (1, 1, LEVER), axis=1)
        rates, along = steps / lengths.clip(1e-3)[:, None], np.append(0, lengths.cumsum())
        rates[:, :2] = (rates[:, :2] @ (1, 1j) * np.exp(-1j * (route[:-1, 2] + steps[:, 2] / 2)))[
            :, None
        ].view(float)
        # The fastest pace on each stretch, and the fastest from which it can slow down to those.
        limits = np.where(rates > 0, high, -low) / np.abs(rates).clip(1e-6)
        limits = np.where((np.abs(rates) > 0.2) & (high > 0), limits, np.inf).min(1)
        limits = np.minimum(limits, 0.15 + np.minimum(gaps[1:], gaps[:-1]) / tuned["narrow"])
        braking = 2 * tuned["braking"] * settings.robot.max_acceleration[0]
        pace = np.sqrt((np.append(limits, 0) ** 2 + braking * along).min())
        pace = min(pace, 2.5 * along[-1] + 0.02)
        twist = (
            pace * rates[min(along[1:].searchsorted(speed * tuned["preview"]), lengths.argmax())]
        )
        x, y, yaw = route[0, :3]
        if high[1]:
            twist += np.array([2 * x, 2 * y, 2 * yaw])
        else:
            rolling = (
                abs(twist[0]) if settings.robot.min_turning_radius else max(abs(twist[0]), 0.4)
            )
            twist[0] += x
            twist[2] += tuned["sideways"] * twist[0] * y + tuned["heading"] * rolling * yaw
        twist = twist.clip(low, high)
        return twist if high[1] else twist[::2]


class Mppi(Controller):
    """pytorch-mppi, with the base's accelerations, a costmap of the scan, and the guard's gap."""

    CHOICES = {
        "samples": (256, 512),
        "horizon": (12, 20, 30),
        "temperature": (0.005, 0.015, 0.05, 0.15),
        "noise": (0.3, 0.6),
        "clearance": (0.1, 0.2, 0.4),
        "nearness": (0.5, 1.5, 4.0),
        "spare": (0.02, 0.04, 0.06),
        "heading": (0.1, 0.3),
    }

    def __init__(self, task, trips, tuning):
        import torch
        from pytorch_mppi import MPPI

        torch.set_num_threads(1)
        torch.manual_seed(0)
        super().__init__(task, trips, tuning)
        self._torch, settings = torch, task.arena.settings
        low, high = np.array(settings.action.low), np.array(settings.action.high)
        change = np.multiply(settings.robot.max_acceleration, settings.period)
        self._limits, radius = np.array([low, high, change]), task.arena.body.half_width
        self._reach = settings.action.top_speed * settings.period * tuning["horizon"] + 0.6
        body = radius, settings.guard.stop_gap
        weights = tuple(tuning[name] for name in ("spare", "nearness", "clearance", "heading"))
        noise, nothing = high * tuning["noise"], torch.zeros(tuning["samples"])

        def dynamics(state, command):
            return torch.from_numpy(
                _moved(state.numpy(), command.numpy(), self._limits, settings.period)
            )

        # The library's own price on commands holds the robot to half speed, so most is refunded.
        refund = torch.tensor(0.95 * tuning["temperature"] / noise**2).float()

        def cost(states, commands):
            costs = _cost(states[0].numpy(), self._room, self._path, body, weights)
            costs += self._cost_of_people(states[0].numpy())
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

    def _look(self, robot):
        """Return `[points, 2]` for the costmap, in the robot's frame."""
        angles, ranges = self._arena.scan().bearings, self._arena.scans()[robot].clip(0, 99)
        return ranges[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])

    def _cost_of_people(self, states):
        return 0

    def commands(self, robots):
        arena, torch, commands = self._arena, self._torch, []
        for robot, path in zip(robots, route_ahead(arena, robots, self._reach), strict=True):
            cells = (self._look(robot) / _CELL + _SIDE / 2).astype(int)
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


class PredictingMppi(Mppi):
    """It takes each of the tracker's people to keep their velocity."""

    CHOICES = {
        "contact": (30.0, 100.0, 300.0),
        "personal_space": (0.2, 0.4, 0.7),
        "intrusion": (3.0, 10.0, 30.0),
        "growth": (0.0, 0.1, 0.2),
        "horizon": Mppi.CHOICES["horizon"],
        "temperature": (0.15, 0.5, 1.5),
        "noise": (0.6, 1.0, 1.5),
    }

    def _look(self, robot):
        tracker, now, pose = self._arena.tracker, self._arena.time, self._arena.odometry[robot]
        people, seconds = moving(tracker, robot, tuple(pose), now), self._tuning["horizon"] / 10
        near = np.hypot(*people[:, :2].T) < self._reach + 1 + seconds * np.hypot(*people[:, 2:4].T)
        self._people = people[near].astype(np.float32)
        return still(tracker, robot, tuple(pose))[:, :2]

    def _cost_of_people(self, states):
        weights = (self._tuning[k] for k in ("contact", "personal_space", "intrusion", "growth"))
        period, radius = self._arena.settings.period, self._arena.body.radius
        return _cost_of_people(states, self._people, period, radius, tuple(weights))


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
    (radius, nose), (spare, nearness, clearance, heading) = body, weights
    costs, horizon = np.zeros(len(states), np.float32), states.shape[1]
    for k in range(len(states)):
        for t in range(horizon):
            x, y, yaw = states[k, t, 0], states[k, t, 1], states[k, t, 2]
            gap = _clearance(room, x, y) - radius
            in_front = _clearance(room, x + nose * math.cos(yaw), y + nose * math.sin(yaw)) - radius
            costs[k] += 300 * max(spare - min(gap, in_front), 0) / horizon
            costs[k] += nearness * max(1 - gap / clearance, 0) ** 2 / horizon
            if (horizon - 1 - t) % math.ceil(horizon / 3) == 0:
                costs[k] += _to_go(path, x, y, yaw, heading)
    return costs


@njit(cache=True, fastmath=True)
def _cost_of_people(states, people, period, radius, weights):
    """A later place is less sure, so it counts for less, and a person's radius grows."""
    contact, space, intrusion, growth = weights
    costs, horizon = np.zeros(len(states), np.float32), states.shape[1]
    for t in range(horizon):
        time = (t + 1) * period
        x, y = people[:, 0] + people[:, 2] * time, people[:, 1] + people[:, 3] * time
        sizes, weight = people[:, 4] + radius + growth * time, math.exp(-time / 1.5) / horizon
        for k in range(len(states)):
            gap = space
            for i in range(len(x)):
                away = math.sqrt((x[i] - states[k, t, 0]) ** 2 + (y[i] - states[k, t, 1]) ** 2)
                gap = min(gap, away - sizes[i])
            costs[k] += weight * (contact * (gap < 0) + intrusion * (1 - gap / space) ** 2)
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
