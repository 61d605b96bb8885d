"""A skid-steered robot of a Clearpath Jackal's size, mass and limits, for a generated world."""

from ros_ppo.sim.gazebo.chassis import Wheels, diff_drive_limits
from ros_ppo.sim.gazebo.sdf import put

BODY = {
    "robot.footprint": "[[0.21, 0.208], [-0.21, 0.208], [-0.21, -0.208], [0.21, -0.208]]",
    "robot.drive": "differential",
}
SCANNER = {"arena.scanner.rays": 720, "arena.scanner.field_of_view": 4.712}
_WHEEL_RADIUS, _TRACK, _WHEELBASE = 0.098, 0.375, 0.262
_BASE_MASS, _MASS_HEIGHT = 17 / 1.4, 0.1  # Each of the four wheels adds a tenth of the base's mass.
_TOP_SPEED = 2.0
_SLIP = 0.01  # m/s for each newton on a tyre.
# Skidding wheels turn the robot less than their track says. `benchmarks.gazebo_drives` measures it.
_SEPARATION_MULTIPLIER = 1.49


def fit_wheels(robot, settings):
    wheels = Wheels(robot, _TRACK, _WHEEL_RADIUS, _BASE_MASS)
    wheels.balance(0.0, _MASS_HEIGHT)
    values = {"left_joint": [], "right_joint": []}
    for name, side in (("left", 1), ("right", -1)):
        for axle, x in (("front", _WHEELBASE / 2), ("rear", -_WHEELBASE / 2)):
            values[f"{name}_joint"].append(f"{axle}_{name}")
            friction = wheels.add(f"{axle}_{name}", x, side)
            put(friction, "slip1", _SLIP)
            put(friction, "slip2", _SLIP)
    values["wheel_separation"] = _SEPARATION_MULTIPLIER * _TRACK
    values |= {"min_linear_velocity": -_TOP_SPEED, "max_linear_velocity": _TOP_SPEED}
    wheels.add_drive("diff-drive", "DiffDrive", values | diff_drive_limits(settings))
