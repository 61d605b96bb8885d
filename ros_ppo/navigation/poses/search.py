"""Hybrid A* (Dolgov and others, 2008): the motions that take a body along a disc's path.

That path is the `guide`. It only estimates the cost that is left, so the body may leave it.
"""

from __future__ import annotations

import heapq
import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled, lean
from ros_ppo.navigation.floor import Field, clearance
from ros_ppo.navigation.planner import LEAST_GAP, MARGIN, SPACING, cost_near
from ros_ppo.navigation.poses.curves import connect, cusp_cost
from ros_ppo.navigation.poses.vehicle import TRAIL, Vehicle, gap_at, is_cusp, motion_cost
from ros_ppo.robot.sweep import Pose, into_frame, moved, wrapped
from ros_ppo.spec import Array

# A search along Nav2's path must be quick: Nav2 shuts down if its controller is silent for 4 s.
_PATIENCE, QUICK = 12_000, 1500
_GREED = 1.6  # The weight of the estimate. Shortcuts then repair most of what that costs.
_HEADINGS, _CELLS_A_STRIDE = 36, 1.6
_AHEAD, _LAP = 7, 64  # Points of the guide: to the one that the body heads for, and in one lap.
_PURSUED = 5
_CURVE_METRES = 3.0  # A curve is tried over this many metres, or four of the tightest radii.
_AFTER_FOUND = 100  # Poses for which the search goes on, to find a better ending.
_ESCAPE, _SLIDE = 0.5, 0.004  # Metres: from a start that is too near a wall, and nearer still.
_MISS_COST = 8.0  # For an ending that uses up the whole tolerance.
_ANCESTORS = 40
_SPANS, _CLOSE_SPAN = (2, 3, 5, 7, 10, 14, 19, 25), 7  # Motions that one curve may replace.


class Query(NamedTuple):
    start: Pose
    last: Array
    """The robot's present motion."""
    viewpoints: Array
    """`[poses, 3]` from which the scanner has looked, the oldest first."""
    goal: Pose
    tolerance: tuple[float, float]
    """Metres and radians by which the end may miss the goal."""
    patience: int = _PATIENCE
    """The search fails after this many poses that lead no farther along the guide."""
    stuck: bool = False
    """The `last` motion does not get the robot on, so the path must begin with a cusp."""


@compiled
def search(vehicle: Vehicle, field: Field, guide: Array, query: Query) -> tuple[Array, int]:
    """Return `[motions, 3]` to the goal and -1, or none and the farthest point of the guide."""
    start, goal, trail = query.start, query.goal, np.empty((TRAIL, 3))
    moves, last = np.concatenate((vehicle.moves[:1], vehicle.moves)), query.last.copy()
    left, cell = _costs_left(vehicle, field, guide), moves[0, 0] / _CELLS_A_STRIDE
    # A node is a pose, its cost, its parent, the motion that led to it, and its point of the guide.
    nodes, queue = [(start, 0.0, -1, (last[0], last[1], last[2]), 0)], [(0.0, 0)]
    costs, best, best_node, ending = {_key(start, 0, cell): 0.0}, math.inf, -1, np.zeros((0, 3))
    farthest, tries = 0, query.patience
    while queue and tries:
        index = heapq.heappop(queue)[1]
        pose, spent, _, (last[0], last[1], last[2]), at = nodes[index]
        if spent > costs[_key(pose, at, cell)] or spent + left[at] > best:
            continue
        costs[_key(pose, at, cell)], tries = -1.0, tries - 1
        if at > farthest and best_node < 0:
            farthest, tries = at, query.patience
        looks, stuck = vehicle.scanner[3] < math.pi, query.stuck and index == 0
        seen = _fill_trail(trail, query.viewpoints, nodes, index) if looks else 0
        if (len(guide) - at) * SPACING < max(_CURVE_METRES, 4 * vehicle.tightest) and not stuck:
            cost, curve = connect(vehicle, field, (pose, goal), last, best - spent, trail, seen)
            miss = math.hypot(goal[0] - pose[0], goal[1] - pose[1]) / query.tolerance[0]
            miss = max(miss, abs(wrapped(goal[2] - pose[2])) / query.tolerance[1])
            if miss < 1 and _MISS_COST * miss < cost:
                cost, curve = _MISS_COST * miss, curve[:0]
            if spent + cost < best:
                tries = min(tries, _AFTER_FOUND)
                best, best_node, ending = spent + cost, index, curve
        least = LEAST_GAP
        if math.hypot(pose[0] - start[0], pose[1] - start[1]) < _ESCAPE:
            least = min(least, gap_at(vehicle, field, pose) - _SLIDE)
        moves[0, 2] = moves[0, 0] * _pursuit(vehicle, guide, at, pose)
        for move in moves:
            if stuck and not is_cusp(last, move):
                continue
            after = moved(pose, move, 1.0)
            point = _nearest(guide, at, after)
            key, cost = _key(after, point, cell), spent + cusp_cost(vehicle, last, move)
            known = costs[key] if key in costs else math.inf  # noqa: SIM401 (numba's is slower)
            if cost < known:
                cost += motion_cost(vehicle, field, pose, move, least, trail, seen)[0]
            if cost < known:
                costs[key] = cost
                nodes.append((after, cost, index, (move[0], move[1], move[2]), point))
                rank = cost + _GREED * _estimate(vehicle, guide, left, point, after, query)
                heapq.heappush(queue, (rank, len(nodes) - 1))
    if best_node < 0:
        return ending, farthest
    taken = [nodes[best_node][3]]
    while best_node > 0:
        best_node = nodes[best_node][2]
        taken.append(nodes[best_node][3])
    return np.concatenate((np.array(taken[::-1])[1:], ending)), -1


@compiled
def shortcut(
    vehicle: Vehicle, field: Field, motions: Array, query: Query, keep_close: bool
) -> Array:
    """Replace each run of motions by one curve, where that costs no more."""
    count, trail, at = len(motions), np.empty((TRAIL, 3)), 0
    seen = _fill_trail(trail, query.viewpoints, [(query.start, 0.0, -1, (0.0, 0.0, 0.0), 0)], 0)
    poses, spent, kept = [query.start], np.zeros(count + 1), [query.last]
    first_trail, first_seen = trail.copy(), seen
    for i in range(count):
        cost, first_seen = motion_cost(
            vehicle, field, poses[i], motions[i], -math.inf, first_trail, first_seen
        )
        cost += cusp_cost(vehicle, motions[i - 1] if i else query.last, motions[i])
        spent[i + 1] = spent[i] + (cost if cost < math.inf else 0.0)
        poses.append(moved(poses[i], motions[i], 1.0))
    while at < count:
        best, gain, chosen = at + 1, -1e-3, motions[at : at + 1]
        for span in _SPANS:
            to = min(at + span, count)
            if to <= best or (keep_close and span > _CLOSE_SPAN) or (query.stuck and at == 0):
                continue
            limit, ends = spent[to] - spent[at], (poses[at], poses[to])
            cost, curve = connect(vehicle, field, ends, kept[-1], limit - gain, trail.copy(), seen)
            if cost < math.inf and len(curve) and to < count:
                cost += cusp_cost(vehicle, curve[-1], motions[to])
                cost -= cusp_cost(vehicle, motions[to - 1], motions[to])
            if limit - cost > gain:
                best, gain, chosen = to, limit - cost - 1e-3, curve
        pose = poses[at]
        for motion in chosen:
            seen = motion_cost(vehicle, field, pose, motion, -math.inf, trail, seen)[1]
            pose = moved(pose, motion, 1.0)
            kept.append(motion)
        at = best
    result = np.empty((len(kept) - 1, 3))
    for i in range(len(result)):
        result[i, 0], result[i, 1], result[i, 2] = kept[i + 1][0], kept[i + 1][1], kept[i + 1][2]
    return result


@lean
def _pursuit(vehicle: Vehicle, guide: Array, at: int, pose: Pose) -> float:
    """Return the curvature towards the guide. Fixed moves seldom line up with a narrow door."""
    ahead = guide[min(at + _PURSUED, len(guide) - 1)]
    x, y = into_frame(pose, ahead[0], ahead[1])
    sharpest = 1 / vehicle.radii[0]
    return min(max(2 * y / max(x * x + y * y, 1e-6), -sharpest), sharpest)


@compiled
def _key(pose: Pose, at: int, cell: float) -> int:
    """The place along the guide counts too, since a lap comes back to the same poses."""
    x, y = math.floor(pose[0] / cell) % 2**20, math.floor(pose[1] / cell) % 2**20
    heading = math.floor(pose[2] / math.tau * _HEADINGS + 0.5) % _HEADINGS
    return (((at // _LAP % 2**12) * 2**20 + x) * 2**20 + y) * _HEADINGS + heading


@compiled
def _costs_left(vehicle: Vehicle, field: Field, guide: Array) -> Array:
    left = np.zeros(len(guide))
    for i in range(len(guide) - 2, -1, -1):
        gap = clearance(field, guide[i, 0], guide[i, 1]) - vehicle.body.half_width
        metres = math.hypot(guide[i + 1, 0] - guide[i, 0], guide[i + 1, 1] - guide[i, 1])
        left[i] = left[i + 1] + metres * min(cost_near(gap, LEAST_GAP, MARGIN), 4.0)
    return left


@lean
def _nearest(guide: Array, at: int, pose: Pose) -> int:
    """Return the guide's point nearest to a pose, among those beside point `at`."""
    least, found = math.inf, at
    for i in range(max(at - 4, 0), min(at + 6, len(guide))):
        away = (guide[i, 0] - pose[0]) ** 2 + (guide[i, 1] - pose[1]) ** 2
        if away < least:
            least, found = away, i
    return found


@lean
def _estimate(
    vehicle: Vehicle, guide: Array, left: Array, at: int, pose: Pose, query: Query
) -> float:
    ahead = min(at + _AHEAD, len(guide) - 1)
    x, y = guide[ahead, 0] - pose[0], guide[ahead, 1] - pose[1]
    bearing, turn = math.atan2(y, x) - pose[2], math.pi
    for way in vehicle.ways:
        if way[0] > 0:
            turn = min(turn, abs(wrapped(bearing - math.atan2(way[1], way[0]))))
    if ahead == len(guide) - 1 and query.tolerance[1] < math.pi:
        turn = abs(wrapped(query.goal[2] - pose[2]))
    turning = max(vehicle.tightest, min(vehicle.paces[2, 0], 1.0))
    stretch = (left[at] - left[ahead]) / ((ahead - at) * SPACING) if ahead > at else 1.0
    return left[ahead] + math.hypot(x, y) * max(stretch, 1.0) + turning * turn


@compiled
def _fill_trail(trail: Array, viewpoints: Array, nodes: list, index: int) -> int:
    """Write the viewpoints and then a node's ancestors into the ring. Return their number."""
    seen, depth, up = min(len(viewpoints), TRAIL // 4), 0, index
    for i in range(seen):
        row = viewpoints[len(viewpoints) - seen + i]
        trail[i] = row[0], row[1], row[2]
    while up >= 0 and depth < _ANCESTORS:
        depth, up = depth + 1, nodes[up][2]
    for i in range(depth):
        trail[seen + depth - 1 - i], index = nodes[index][0], nodes[index][2]
    return seen + depth
