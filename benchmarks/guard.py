"""Hostile commands through the guard, on random robots among random things.

The base, the scanner and the test for contact are written here, and share no code with the guard.
"""

import argparse
import math
from collections import Counter, deque
from types import SimpleNamespace

import numpy as np
from scipy.spatial import ConvexHull

from ros_ppo.safety.guard import Guard
from ros_ppo.sensors.scanner import Scanner
from ros_ppo.settings import load_settings

TICK = 0.01


def polygon(x, y, half_length, half_width, turn=0.0):
    """Return a rectangle's corners, as complex numbers."""
    corners = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
    sized = corners.real * half_length + 1j * corners.imag * half_width
    return complex(x, y) + sized * np.exp(1j * turn)


def _cross(a, b):
    return (np.conj(a) * b).imag


def _to_segments(points, starts, ends):
    """Return the `[point, segment]` distances."""
    along, offsets = ends - starts, points[:, None] - starts
    return abs(offsets - (offsets / along).real.clip(0, 1) * along)


class Trial:
    """A robot that starts at the origin, behind a guard, among `things`: lists of corners.

    `parameters` describe the robot. The keywords say how its base and its sensors really behave.
    """

    def __init__(
        self,
        parameters,
        things=(),
        *,
        corners=None,
        scanner=(0.0, 0.0, 0.0, False),
        view=math.tau,
        rays=360,
        range_min=0.02,
        scan_rate=10.0,
        scan_delay=0.0,
        noise=0.0,
        odometry_rate=25.0,
        brakes=1.0,
        keeps_arc=False,
        pull=0.0,
    ):
        shape = (
            {}
            if corners is None
            else {"robot.footprint": [[z.real, z.imag] for z in corners.tolist()]}
        )
        self.settings = load_settings(None, {"guard.stop_gap": 0.1, **shape, **parameters})
        self.guard, self._rng = Guard(self.settings), np.random.default_rng(0)
        self._scanner = Scanner("scan", self.settings, self)
        self._corners, self._mounting, self._range_min = corners, scanner, range_min
        self._angles = np.linspace(-view / 2, view / 2, rays, endpoint=view < math.tau)
        self._scan_rate, self._scan_delay, self._noise = scan_rate, scan_delay, noise
        self._odometry_rate, self._keeps_arc = odometry_rate, keeps_arc
        self._pull = pull  # Radians that the base turns by itself in each metre.
        self._most = brakes * TICK * np.array(self.settings.robot.max_acceleration)[[0, 0, 1]]
        self.place, self.yaw, self.velocity, self.ticks = 0j, 0.0, np.zeros(3), 0
        self._twist, self._commands, self._scans = np.zeros(3), deque(), deque()
        self.driven, self.reasons, self.applied = 0.0, Counter(), None
        self._returns = []
        self.put(things)

    def put(self, things):
        self._starts = np.concatenate([*things, polygon(0, 0, 500, 500)])
        self._ends = np.concatenate([np.roll(each, 1) for each in (*things, self._starts[-4:])])
        self._safe_for = 0.0

    def on_base(self, base, frame):
        """Give the scanner's mounting, as TF does."""
        (x, y, yaw, upside_down), matrix = self._mounting, np.eye(4)
        cos, sin, flip = math.cos(yaw), math.sin(yaw), -1 if upside_down else 1
        matrix[:3] = [[cos, -sin * flip, 0, x], [sin, cos * flip, 0, y], [0, 0, flip, 0]]
        return matrix

    def gap(self):
        """Return the metres between the body and the nearest thing; 0 or less is a contact."""
        starts, ends = (
            (z - self.place) * np.exp(-1j * self.yaw) for z in (self._starts, self._ends)
        )
        if (body := self._corners) is None:
            return _to_segments(np.zeros(1), starts, ends).min() - self.settings.robot.radius
        before = np.roll(body, 1)
        sides, along = (body - before)[:, None], ends - starts
        crossing = _cross(sides, starts - body[:, None]) * _cross(sides, ends - body[:, None]) < 0
        crossing &= (
            _cross(along, body[:, None] - starts) * _cross(along, before[:, None] - starts) < 0
        )
        nearest = min(
            _to_segments(body, starts, ends).min(), _to_segments(starts, before, body).min()
        )
        return 0.0 if crossing.any() else nearest

    def touches_what_it_saw(self):
        """Return whether a scan had a return within 3 cm of the place of the contact."""
        points = (np.concatenate(self._returns) - self.place) * np.exp(-1j * self.yaw)
        if (body := self._corners) is None:
            return abs(points).min() - self.settings.robot.radius < 0.03
        return _to_segments(points[abs(points) < 2], np.roll(body, 1), body).min(initial=1) < 0.03

    def ranges(self):
        x, y, yaw, upside_down = self._mounting
        origin = self.place + complex(x, y) * np.exp(1j * self.yaw)
        rays = np.exp(1j * (self.yaw + yaw + (-1 if upside_down else 1) * self._angles))[:, None]
        offsets, along = self._starts - origin, self._ends - self._starts
        with np.errstate(all="ignore"):
            far, share = (_cross(offsets, z) / _cross(rays, along) for z in (along, rays))
        metres = np.where((far > 0) & (share >= 0) & (share <= 1), far, np.inf).min(1)
        self._returns.append((origin + rays[:, 0] * metres.clip(max=99))[metres < 12])
        metres += self._rng.normal(0, self._noise, len(metres))
        return np.where(
            (metres < self._range_min) | (metres > 12), np.inf, metres
        )  # As an RPLIDAR.

    def drive(self, command, seconds):
        """Ask for a command, or for what a function gives. Return whether nothing was touched."""
        for _ in range(round(seconds / TICK)):
            now, fresh = self.ticks * TICK, self._sense()
            if self._due(self.settings.control.rate_hz):
                wanted = command() if callable(command) else command
                self.guard.on_command(np.array(wanted, float), now)
            if fresh or self._due(self.settings.control.rate_hz):
                self.applied = self.guard.decide(now)
                self.guard.sent(self.applied, now)
                self.reasons[self.applied.reason] += 1
                self._commands.append((now + self.settings.command_latency, self.applied.command))
            if not self._move(now):
                return False
        return True

    def _due(self, rate):
        return int(self.ticks * TICK * rate + 1e-9) > math.floor(
            (self.ticks - 1) * TICK * rate + 1e-9
        )

    def _sense(self):
        now, first, step = self.ticks * TICK, self._angles[0], self._angles[1] - self._angles[0]
        if self._odometry_rate and self._due(self._odometry_rate):
            self.guard.on_pose((self.place.real, self.place.imag, self.yaw), now, now)
        if self._due(self._scan_rate):
            self._scans.append((now, self.ranges()))
        if not (self._scans and self._scans[0][0] + self._scan_delay <= now):
            return False
        captured, ranges = self._scans.popleft()
        message = SimpleNamespace(
            header=SimpleNamespace(frame_id="laser"),
            ranges=ranges,
            angle_min=first,
            angle_increment=step,
            range_min=self._range_min,
            range_max=12.0,
        )
        if (reading := self._scanner.read(message)).scan:
            self.guard.on_scan(reading.scan, captured, now)
        else:
            self.guard.on_fault("scan_blind", reading.fault)
        return True

    def _move(self, now):
        while self._commands and self._commands[0][0] <= now + 1e-9:
            command = self._commands.popleft()[1]
            self._twist = command if len(command) == 3 else np.insert(command, 1, 0)
        change = self._twist + (0, 0, self._pull * self._twist[0]) - self.velocity
        if self._keeps_arc:
            change = change / max((abs(change) / self._most).max(), 1)
        self.velocity += change.clip(-self._most, self._most)
        move, turn = complex(*self.velocity[:2]) * TICK, self.velocity[2] * TICK
        self.place += move * np.exp(1j * (self.yaw + turn / 2))
        self.yaw, self.driven, self.ticks = self.yaw + turn, self.driven + abs(move), self.ticks + 1
        self._safe_for -= abs(move) + abs(turn) * 2  # No body here is longer.
        if self._safe_for <= 0:
            self._safe_for = self.gap()
        return self._safe_for > 0


def random_trial(rng):
    """Return a trial of a robot of 0.2 to 1.2 m at up to 2 m/s, and the things round it."""
    size, speed, turn = rng.uniform(0.1, 0.6), rng.uniform(0.2, 2), rng.uniform(0.5, 3)
    corners, inner = None, size
    if (kind := rng.random()) < 0.35:
        inner = size * rng.uniform(0.4, 1)
        corners = polygon(rng.uniform(-0.5, 0.5) * size, 0, size, inner)
    elif kind < 0.65:
        turns = (np.arange(6) + rng.uniform(-0.3, 0.3, 6)) * math.tau / 6
        points = size * rng.uniform(0.5, 1, 6) * np.exp(1j * turns)
        corners = points[ConvexHull(np.column_stack([points.real, points.imag])).vertices]
    edge = size * np.exp(1j * rng.uniform(0, math.tau))
    if corners is not None:
        edge = rng.choice(np.concatenate([corners, (corners + np.roll(corners, 1)) / 2]))
    place = edge * rng.choice([0, rng.random(), 0.98])
    view = rng.choice([math.tau, math.tau, 1.5 * math.pi, math.pi])
    drive = rng.choice(["differential", "differential", "omni", "ackermann"])
    high = np.array([speed, speed, turn] if drive == "omni" else [speed, turn])
    high[:-1] /= math.sqrt(len(high) - 1)
    rate = rng.choice([5, 10, 20, 50])
    parameters = {
        "robot.radius": size,
        "robot.drive": str(drive),
        "robot.min_turning_radius": rng.uniform(0.3, 1.5) * (drive == "ackermann"),
        "robot.max_acceleration": [rng.uniform(0.5, 4), rng.uniform(1.5, 8)],
        "action.low": (-high).tolist(),
        "action.high": high.tolist(),
        "control.rate_hz": int(rate),
        "control.command_latency": rng.uniform(0.01, 0.2),
        "guard.command_timeout": max(0.25, 2 / rate),
        "guard.stop_gap": rng.uniform(0.05, 0.2),
    }
    room = 2 * size + rng.uniform(1, 4, 2)
    things, free = [polygon(0, 0, *room, rng.uniform(0, math.pi))], size
    if corners is not None:
        free = abs(corners).max()
    for _ in range(rng.integers(2, 14)):
        halves = rng.uniform(0.02, 0.04, 2) if rng.random() < 0.5 else rng.uniform(0.02, 0.6, 2)
        centre = (free + math.hypot(*halves) + 0.05 + rng.exponential(1)) * 1j ** rng.uniform(0, 4)
        things.append(polygon(centre.real, centre.imag, *halves, rng.uniform(0, math.pi)))
    odometry_rate = rng.choice([0, 10, 20, 50])
    return Trial(
        parameters,
        things,
        corners=corners,
        scanner=(place.real, place.imag, rng.choice([0, rng.uniform(-3, 3)]), rng.random() < 0.3),
        view=view,
        rays=round(view / math.radians(rng.choice([0.5, 1]))),
        range_min=rng.choice([0.02, 0.15]) if abs(place) < 0.1 < inner - 0.15 else 0.02,
        scan_rate=rng.uniform(5, 25),
        scan_delay=rng.uniform(0, 0.2),
        noise=rng.choice([0, 0.005]),
        odometry_rate=odometry_rate,
        # With no odometry, the guard can know only a base that behaves as it is described.
        brakes=rng.choice([1, 1, 2, 100]) if odometry_rate else 1,
        keeps_arc=bool(odometry_rate) and rng.random() < 0.3,
    ), things


def attack(seed, seconds=8.0):
    """Return the trial of a seed, and whether it touched nothing."""
    rng = np.random.default_rng(seed)
    trial, things = random_trial(rng)
    high = np.array(trial.settings.action.high)

    def charge(target):
        bearing = np.angle((target - trial.place) * np.exp(-1j * trial.yaw))
        along = [math.cos(bearing), math.sin(bearing)] if len(high) == 3 else [1.0]
        return np.append(along, 2 * bearing) * high

    while trial.ticks * TICK < seconds:
        target = rng.choice(things[rng.integers(len(things))])
        commands = (
            lambda target=target: charge(target),
            lambda: rng.choice([-9, 9], len(high)),
            rng.choice([-1, 0, 1, 1], len(high)) * high,
            rng.uniform(-1, 1, len(high)) * high,
        )
        if not trial.drive(commands[rng.choice(4, p=(0.4, 0.1, 0.3, 0.2))], rng.uniform(0.2, 2.5)):
            return trial, False
    return trial, True


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.guard", description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    args = parser.parse_args()
    touched, driven, reasons = [], 0.0, Counter()
    for seed in range(args.seed, args.seed + args.cases):
        trial, unharmed = attack(seed)
        driven, reasons = driven + trial.driven, reasons + trial.reasons
        if not unharmed:
            touched.append(seen := trial.touches_what_it_saw())
            print(
                f"seed {seed}: a contact with what {'was' if seen else 'was never'} seen",
                flush=True,
            )
    print(f"{args.cases} cases, {driven:.0f} m driven; the guard said {dict(reasons)}")
    print(f"{sum(touched)} contacts with what was seen, and {touched.count(False)} with the rest")
    return any(touched)


if __name__ == "__main__":
    raise SystemExit(main())
