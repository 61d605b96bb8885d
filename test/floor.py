"""A small building for the tests of goals."""

import numpy as np

from ros_ppo.navigation.maps import Map, save_map

WEST, EAST, CLOSET = (1.0, 1.0), (5.0, 1.0), (5.5, 4.5)


def in_cells(building, points):
    """Undo `Map.to_world`."""
    x, y, yaw = building.origin
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.subtract(points, (x, y)) @ [[cos, -sin], [sin, cos]] / building.resolution


def two_rooms(folder):
    """Save a 6 x 5 m map, with a wall at x = 3 that has doors at y = 2.5 and 4.3, and a closet."""
    free = np.zeros((100, 120), bool)
    free[2:-2, 2:-2] = True
    free[:, 59:61] = False
    free[42:58, 59:61] = free[78:94, 59:61] = True
    free[78:80, 98:] = free[78:, 98:100] = False
    save_map(Map.of_floor(free, 0.05), folder / "rooms.yaml")
    return str(folder / "rooms.yaml")
