"""Takes a robot from goal to goal. It is given the time, and knows nothing of ROS."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Iterator

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.goal_state import Goal, GoalStatus, Outcome, Progress, Request, State
from ros_ppo.navigation.guidance import Guide
from ros_ppo.navigation.localisation import Localisation
from ros_ppo.navigation.routes import NoRouteError
from ros_ppo.sensors.frames import FARTHEST, Frames, LostError, Pose, on_floor
from ros_ppo.sensors.scans import Scan
from ros_ppo.settings import Settings
from ros_ppo.spec import Array, Arrays

_log = logging.getLogger(__name__)
_REPLAN_DISTANCE = 0.5  # Metres between two poses, beyond which the route is planned again.
_BLOCKED_SECONDS = 5.0  # A blocked robot stops and waits after this long with no progress.
_RETRY_SECONDS = 2.0
_RANDOM_GOALS, _POINTS_A_GOAL = 10, 100
_USUAL_TICK, _LONGEST_TICK = 0.1, 1.0  # Seconds. A longer tick is a jump of the clock.


class Navigator:
    """Call `guidance` for each new pose, and `tick` after any event."""

    def __init__(self, settings: Settings, frames: Frames, guide: Guide) -> None:
        self._settings, self._rules, self._guide = settings, settings.goal, guide
        self.localisation = Localisation(settings, frames, settings.goal.pose.topic)
        self._listed = itertools.cycle(np.reshape(self._rules.points, (-1, 2)))
        self._rng = np.random.default_rng(settings.seed)
        self._supervised = self._rules.requested and guide.routes is not None
        self.trip: Goal | None = None
        self.changes = 0
        """Counts new goals, new routes and localisation jumps: none is the robot's progress."""
        self.held = False
        """Set while the guard holds the robot or an operator drives it. That is not a stall."""
        self._last: tuple[str, Pose, float] | None = None
        self._now: float | None = None
        self._choose_at = -math.inf

    @property
    def frame(self) -> str:
        """The frame that the robot drives in."""
        trip = self.trip
        if not trip or trip.outcome not in (None, "arrived"):
            return self._fixed_frame("")
        return self._fixed_frame(trip.request.frame) if trip.frame is None else trip.frame

    def request(self, request: Request, now: float) -> Goal:
        """Take a goal or a path in place of any other, even if it is then refused."""
        old = self.trip
        trip = self.trip = Goal(request, old.number + 1 if old else 1)
        self._choose_at = math.inf
        if old and not old.outcome and np.array_equal(request.points, old.request.points):
            trip.distance = old.distance  # A lap that is sent again does not start again.
        if not (len(request.points) and (np.abs(request.points) < FARTHEST).all()):
            self._end("refused", "it is empty, NaN or far too large")
        elif request.headings is not None and not math.isfinite(request.headings[-1]):
            self._end("refused", "its heading is NaN or infinite")
        elif not self._missing(now) and old and not old.outcome and self._continues(trip, old):
            trip.number, trip.progress = old.number, old.progress
            trip.heading_error = old.heading_error
        if old:
            old.end("replaced", "another goal took its place")
        return trip

    def cancel(self, cause: str = "on request") -> None:
        self._choose_at = math.inf
        self._end("cancelled", cause)

    def new_goal(self, now: float) -> Goal:
        """Choose the next goal, unless goals are sent. Raises if there is none to drive to."""
        if not self._rules.requested:
            self._choose(now)
        if not self.trip or self.trip.outcome or self.trip.frame is None:
            raise RosPpoError(f"waiting for {self.tick(now).waiting_for}")
        return self.trip

    def guidance(self, now: float) -> Arrays | None:
        """Return what the robot steers by from the latest pose, if there is a goal."""
        if now >= self._choose_at:
            self._choose(now)
        if self._missing(now):
            return None
        pose, trip = self.localisation.pose(self.frame, now), self.trip
        if self._moved(pose) > _REPLAN_DISTANCE and trip and not trip.outcome:
            self._plan(trip, pose)
            self.changes += self._guide.routes is not None
        if not trip or trip.outcome not in (None, "arrived"):
            return None
        values = self._guide.follow(pose, now)
        trip.distance = float(values["goal_distance"])
        self.changes += self._guide.replanned
        if self._rules.requested and not trip.outcome:
            self._check_arrival(trip, pose)
        return values

    def see(self, scan: Scan, at: float, now: float) -> None:
        """Take a scan captured `at` a time."""
        if not self._missing(now):
            self._guide.see(self.localisation.pose(self.frame, now, at), scan, now)

    def tick(self, now: float) -> GoalStatus:
        seconds = 0.0 if self._now is None else min(max(now - self._now, 0.0), _LONGEST_TICK)
        self._now, lost, trip = now, self._missing(now), self.trip
        if trip and not trip.outcome and self._supervised:
            self._supervise(trip, lost, seconds)
        state: State = "driving"
        waiting_for, turn = lost, None
        if trip is None or trip.outcome:
            state, waiting_for = (trip and trip.outcome) or "waiting", lost or self._wanted()
        elif lost or (self._guide.blocked and trip.progress.stalled > _BLOCKED_SECONDS):
            state, waiting_for = "waiting", lost or "the way to the goal to clear"
        elif (turn := trip.heading_error) is not None:
            state = "turning"
        number = trip.number if trip else 0
        return GoalStatus(state, waiting_for or "", number, self._supervised, turn or 0.0)

    def forget_times(self) -> None:
        """Drop the poses and what was seen, as when the clock has jumped back."""
        self.localisation.forget()
        self._guide.forget()
        if math.isfinite(self._choose_at):
            self._choose_at = -math.inf

    def _fixed_frame(self, goal_frame: str) -> str:
        on_map = self._settings.map or goal_frame == self._rules.frame
        return self._rules.frame if on_map else self.localisation.frame

    def _missing(self, now: float) -> str | None:
        """Name the pose or transform that is missing. If none is, start a goal that waits."""
        trip = self.trip
        try:
            pose = self.localisation.pose(self.frame, now)
            if trip and trip.frame is None and not trip.outcome:
                self._start(trip, pose, now)
        except LostError as error:
            return str(error)
        return None

    def _start(self, trip: Goal, pose: Pose, now: float) -> None:
        """Transform the goal to a fixed frame, so that it does not move with the robot."""
        request, frame = trip.request, self.frame
        matrix = self.localisation.between(frame, request.frame, now)
        yaws = (
            np.full(len(request.points), math.nan) if request.headings is None else request.headings
        )
        x, y = matrix[:2, :2] @ [np.cos(yaws), np.sin(yaws)]
        trip.frame = frame
        trip.points = np.column_stack([on_floor(matrix, request.points), np.arctan2(y, x)])
        self.changes += 1
        self._moved(pose)
        self._plan(trip, pose)

    def _plan(self, trip: Goal, pose: Pose) -> None:
        assert trip.points is not None
        try:
            self._guide.plan(pose, trip.points, adopt=trip.is_path, left=trip.distance)
        except NoRouteError as error:
            self._end("refused" if trip.distance is None else "failed", str(error))

    def _choose(self, now: float) -> None:
        self._choose_at = math.inf
        if self._rules.requested:
            return
        frame = self._fixed_frame("")
        try:
            for goal in self._candidates(self.localisation.pose(frame, now)[:2]):
                if self.trip:
                    self.trip.end("replaced")
                if not self.request(Request(frame, np.array([[*goal, 0.0]])), now).outcome:
                    return
        except LostError:
            self._choose_at = now
            return
        except NoRouteError as error:
            _log.warning("no goal: %s", error)
        self._choose_at = now + _RETRY_SECONDS

    def _candidates(self, position: tuple[float, float]) -> Iterator[Array]:
        """Yield the robot's own next goal, and then others to try if it cannot be reached."""
        rules, routes = self._rules, self._guide.routes
        if rules.source == "list":
            yield from itertools.islice(self._listed, len(rules.points) // 2)
            return
        for _ in range(_RANDOM_GOALS):
            if rules.source == "map" and routes:
                points = routes.goals_from(self._rng, position, _POINTS_A_GOAL)
            else:
                points = self._rng.uniform(rules.area[:2], rules.area[2:], (_POINTS_A_GOAL, 2))
            yield points[np.minimum(np.hypot(*(points - position).T), rules.min_distance).argmax()]

    def _continues(self, trip: Goal, old: Goal) -> bool:
        if trip.outcome or not (trip.goal and old.goal):
            return False
        near = math.dist(trip.goal, old.goal) < self._settings.episode.goal_radius / 2
        return near and (trip.frame, trip.is_path) == (old.frame, old.is_path)

    def _moved(self, pose: Pose) -> float:
        """Note a pose, and return the metres from the last."""
        last, self._last = self._last, (self.frame, pose, self.localisation.captured)
        if last is None or last[0] != self.frame:
            self._guide.forget()
            return 0.0
        metres, seconds = math.dist(last[1][:2], pose[:2]), abs(self._last[2] - last[2])
        if metres > self._settings.action.top_speed * seconds + self._rules.jump_distance:
            self.changes += 1
            self._guide.forget()
        return metres

    def _check_arrival(self, trip: Goal, pose: Pose) -> None:
        assert trip.distance is not None and trip.points is not None
        radius = self._settings.episode.goal_radius
        # A robot slips a little as it turns, which must not make it drive again.
        if trip.distance >= radius * (1 if trip.heading_error is None else 2):
            trip.heading_error = None
            trip.progress.note(trip.distance, pose[:2])
            return
        error = math.remainder(trip.points[-1, 2] - pose[2], math.tau)
        if math.isnan(error) or not self._settings.spins_unplanned:
            error = 0.0
        if trip.heading_error is None:
            trip.progress = Progress()
        trip.heading_error = error
        trip.progress.note(abs(error), pose[:2])
        if abs(error) <= self._rules.yaw_tolerance:
            self._end("arrived")

    def _supervise(self, trip: Goal, lost: str | None, seconds: float) -> None:
        rules = self._rules
        # A long search for a route makes the pose stale too, until the waiting messages are read.
        trip.lost = (trip.lost + seconds if trip.lost else min(seconds, _USUAL_TICK)) if lost else 0
        # Nav2 must be told of a stall, even if the guard or an operator causes it.
        if not lost and (trip.is_path or not self.held):
            trip.progress.stalled += seconds
        patience = rules.path_patience if trip.is_path else rules.patience
        if trip.is_path and trip.lost > rules.transform_timeout:
            self._end("failed", f"it needs {lost}")
        elif trip.progress.stalled > patience:
            why = "the way was blocked" if self._guide.blocked else "the robot made no progress"
            self._end("failed", f"{why} for {patience:g} s")

    def _wanted(self) -> str:
        wanted = "a path on follow_path" if self._rules.source == "nav2" else "a goal on goal_pose"
        if self.trip and self.trip.outcome in ("refused", "failed"):
            return f"{wanted} (the last {_described(self.trip)})"
        return wanted

    def _end(self, outcome: Outcome, cause: str = "") -> None:
        if (trip := self.trip) and not trip.outcome:
            trip.end(outcome, cause)
            level = logging.WARNING if outcome in ("refused", "failed") else logging.INFO
            _log.log(level, "goal %d %s", trip.number, _described(trip))


def _described(trip: Goal) -> str:
    if trip.outcome == "arrived":
        return "was reached"
    return f"was {'given up' if trip.outcome == 'failed' else trip.outcome}: {trip.cause}"
