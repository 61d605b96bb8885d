"""Steps a second of a lidar robot in one scene: the arena against ir-sim, on one core."""

import tempfile
import time
from pathlib import Path

import irsim
import numpy as np
import yaml

from ros_ppo.navigation.maps import Map, save_map
from ros_ppo.settings import load_settings
from ros_ppo.sim.arena.world import Arena

SIDE, CELL, RAYS, RANGE, RADIUS = 10.0, 0.05, 180, 5.0, 0.18
COMMAND = np.array([0.2, 1.0])  # A small circle.
# x, y, length and width: four walls and eight blocks.
BLOCKS = [(5, 0.05, 10, 0.1), (5, 9.95, 10, 0.1), (0.05, 5, 0.1, 10), (9.95, 5, 0.1, 10)]
BLOCKS += [(x, y, 1.0, 0.6) for x in (2, 5, 8) for y in (2, 5, 8) if (x, y) != (5, 5)]


def ir_sim(folder):
    lidar = {"name": "lidar2d", "range_max": RANGE, "angle_range": 2 * np.pi, "number": RAYS}
    robot = {"kinematics": {"name": "diff"}, "shape": {"name": "circle", "radius": RADIUS}}
    scene = {
        "world": {"height": SIDE, "width": SIDE, "step_time": 0.1},
        "robot": [robot | {"state": [5, 5, 0], "goal": [9, 9, 0], "sensors": [lidar]}],
        "obstacle": [
            {"shape": {"name": "rectangle", "length": length, "width": width}, "state": [x, y, 0]}
            for x, y, length, width in BLOCKS
        ],
    }
    (folder / "world.yaml").write_text(yaml.safe_dump(scene))
    env = irsim.make(str(folder / "world.yaml"), disable_all_plot=True, log_level="ERROR")

    def step():
        env.step(COMMAND[:, None])
        return env.get_lidar_scan()["ranges"]

    return step


def arena(folder, copies):
    y, x = (np.indices((round(SIDE / CELL),) * 2) + 0.5) * CELL
    solid = [(abs(x - a) < length / 2) & (abs(y - b) < width / 2) for a, b, length, width in BLOCKS]
    save_map(Map.of_floor(~np.any(solid, 0), CELL), folder / "map.yaml")
    own = {"obstacles": 0, "scanner.rays": RAYS, "scanner.range_max": RANGE}
    changes = {f"arena.{name}": value for name, value in own.items()} | {"robot.radius": RADIUS}
    world = Arena(load_settings(None, changes | {"map": str(folder / "map.yaml")}), copies)
    world.poses[:] = 5, 5, 0
    world.placed()

    def step():  # It also keeps a route for each robot, which ir-sim does not.
        world.step(np.tile(COMMAND, (copies, 1)), 0.1)
        return world.scans()[0]

    return step


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        peers = {"ir-sim": (ir_sim(folder), 1)}
        peers |= {f"arena, {n} at once": (arena(folder, n), n) for n in (1, 128)}
    rates = {}
    for name, (step, robots) in peers.items():
        mean_range = np.mean([np.minimum(step(), RANGE) for _ in range(63)])
        began = time.process_time()
        for _ in range(300):
            step()
        rates[name] = 300 * robots / (time.process_time() - began)
        print(
            f"{name}: {rates[name]:,.0f} steps a second, {rates[name] / rates['ir-sim']:.1f} times "
            f"ir-sim's; the mean range is {mean_range:.2f} m"
        )


if __name__ == "__main__":
    main()
