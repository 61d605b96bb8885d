"""Cameras, clouds and scanners as one scan, with frames from a renderer of the test's own."""

import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from cameras import depth_frame, image, info, mount

from ros_ppo import RosPpoError
from ros_ppo.resources import shipped
from ros_ppo.sensors.cameras import Camera
from ros_ppo.sensors.merger import Merger
from ros_ppo.sensors.range_feeds import UnfitSensorError
from ros_ppo.settings import load_settings
from ros_ppo.settings.view import COLUMNS, View

AHEAD, LEFT = 90, 135
WALL = (2.0, -5, 0), (2.1, 5, 2.5)
STEP = (1.0, -0.2, 0), (1.2, 0.2, 0.08)
SLAB = (1.0, -0.5, 0.33), (1.6, 0.5, 0.37)
HIGH_TABLE = (1.0, -0.5, 0.7), (1.6, 0.5, 0.75)
RUG = (0.6, -0.5, 0), (1.6, 0.5, 0.01)


class Tree:
    def __init__(self, matrix, above_floor=None):
        self.matrix, self._above_floor = matrix, above_floor

    def on_base(self, base, frame):
        return self.matrix

    def latest(self, target, source):
        if self._above_floor is None:
            raise LookupError
        return self.matrix + np.outer([0, 0, 1, 0], [0, 0, 0, self._above_floor]), None


class Robot:
    def __init__(self, file="depth", changes=None, lens=None, matrix=None, see=None, tree=None):
        self.settings = load_settings(shipped(f"config/{file}.yaml"), changes)
        self.lens, self.matrix, self.time = lens or info(), mount() if matrix is None else matrix, 0
        self.merger = Merger(self.settings, tree or Tree(self.matrix), View.of(self.settings), see)
        for sensor in self.merger.all_sensors:
            sensor.info = self.lens

    def take(self, message, pose=(0.0, 0.0, 0.0), sensor=0):
        self.time += 0.1
        self.merger.take(self.merger.sensors[sensor], message, pose, self.time)
        return self.merger.scan()

    def look(self, boxes, pose=(0.0, 0.0, 0.0), spoil=lambda depths: depths):
        return self.take(image(spoil(depth_frame(boxes, self.lens, self.matrix, pose)[0])), pose)

    @property
    def fault(self):
        return "".join(self.merger.faults.values())


@pytest.mark.parametrize(
    ("thing", "metres"), [(STEP, 1.0), (SLAB, 1.0), (HIGH_TABLE, 2.0), (RUG, 2.0)]
)
@pytest.mark.parametrize(
    ("lens", "matrix"),
    [
        (info(), mount()),
        (info(640, 480, 1.0), mount(0.15, 0.05, 0.2, 0.0)),
        (info(848, 480), mount(-0.1, 0, 0.35, 0.3, 0.3, 0.1)),
        (info(), mount(roll=math.pi)),
    ],
)
def test_depth_gives_what_the_body_would_touch(thing, metres, lens, matrix):
    scan = Robot(lens=lens, matrix=matrix).look([WALL, thing])
    assert scan.metres[AHEAD] == pytest.approx(metres, abs=0.04)
    assert scan.in_view[AHEAD] and not scan.in_view[0]


def test_the_floor_is_at_base_footprint():
    robot = Robot(tree=Tree(mount(height=0.2), above_floor=0.1))
    assert robot.look([WALL, STEP]).metres[AHEAD] == pytest.approx(1.0, abs=0.04)


def test_holes_strays_and_millimetres_change_nothing():
    def spoil(depths):
        chances = np.random.default_rng(0).random(depths.shape)
        depths = np.where(chances < 0.33, 0, depths)
        depths[40, 80] = 0.5
        return (1000 * depths).astype(np.uint16)

    assert Robot().look([WALL, STEP], spoil=spoil).metres[AHEAD] == pytest.approx(1, abs=0.04)


def test_a_thing_that_gives_no_reading_is_an_obstacle_where_the_floor_ends():
    robot, sofa = Robot(), ((1.0, -0.6, 0), (1.8, 0.6, 0.8))
    depths, shown = depth_frame([WALL, sofa], robot.lens, robot.matrix)
    scan = robot.take(image(np.where(shown == 1, np.float32("nan"), depths)))
    assert scan.metres[AHEAD] == pytest.approx(1.0, abs=0.06)


def test_what_leaves_the_view_below_or_beside_it_is_remembered():
    robot, shoe = Robot(), ((1.0, -0.1, 0), (1.05, 0.1, 0.06))
    for x in np.arange(0, 0.8, 0.05):
        scan = robot.look([WALL, shoe], (x, 0.0, 0.0))
    for _ in range(200):
        scan = robot.look([WALL, shoe], (0.75, 0.0, 0.0))
    assert scan.metres[AHEAD] == pytest.approx(0.25, abs=0.03)
    scan = robot.look([WALL, shoe], (0.75, 0.0, -math.pi / 2))
    assert scan.metres[LEFT] == pytest.approx(0.25, abs=0.03) and not scan.in_view[LEFT]


def test_a_person_who_stood_close_is_forgotten_on_leaving():
    robot = Robot()
    assert robot.look([WALL, ((0.35, -0.1, 0), (0.5, 0.1, 1.7))]).metres[AHEAD] < 0.4
    assert [robot.look([WALL]) for _ in range(2)][-1].metres[AHEAD] > 1.9


def test_a_low_foot_is_not_forgotten_for_the_pole_on_it():
    robot, lamp = (
        Robot(),
        [((1.0, -0.15, 0), (1.3, 0.15, 0.06)), ((1.12, -0.03, 0), (1.18, 0.03, 2))],
    )
    scans = [robot.look([WALL, *lamp], (x, 0.0, 0.0)) for x in np.arange(0, 0.76, 0.05)]
    assert scans[-1].metres[AHEAD] == pytest.approx(0.25, abs=0.03)


def test_one_false_return_does_not_stay_below_the_view():
    robot = Robot()
    robot.look([WALL, ((0.4, -0.1, 0), (0.45, 0.1, 0.05))])
    assert robot.look([WALL], (0.05, 0.0, 0.0)).metres[AHEAD] > 1.9


def test_a_lidar_does_not_clear_what_only_the_camera_sees():
    robot = Robot(changes={"ranges.lidar.topic": "scan"})
    geometry = {"angle_min": -math.pi, "angle_increment": math.tau / 360}
    lidar = SimpleNamespace(**geometry, range_min=0.1, range_max=8.0, ranges=[2.0] * 360)
    robot.look([WALL, SLAB])
    scan = [robot.take(lidar, sensor=1) for _ in range(3)][-1]
    assert scan.metres[[AHEAD, 0]] == pytest.approx([1.0, 2.0], abs=0.04) and scan.in_view.all()
    assert robot.merger.captured == pytest.approx(0.1)  # The scan is as old as its oldest part.


def test_a_cloud_gives_the_same_as_its_depth_image():
    robot = Robot(changes={"ranges.depth.type": "points"})
    depths, _ = depth_frame([WALL, STEP], robot.lens, robot.matrix)
    rays = Camera.from_info(robot.lens, np.eye(4), 160, 120, rectified=False).rays()
    points = np.dstack([rays * depths[..., None], depths]).astype(np.float32)
    fields = [SimpleNamespace(name=name, offset=4 * i, datatype=7) for i, name in enumerate("xyz")]
    cloud = image(points)
    cloud.fields, cloud.point_step, cloud.row_step = fields, 16, cloud.step
    scan = robot.take(cloud)
    assert scan.metres[AHEAD] == pytest.approx(1, abs=0.04) and not scan.in_view[0]
    cloud.data = cloud.data[:100]
    robot.take(cloud)
    assert "fewer bytes" in robot.fault


def picture(lens, matrix, pose=(0.0, 0.0, 0.0)):
    """A dark floor, and a bright wall with stripes."""
    depths, shown = depth_frame([WALL], lens, matrix, pose)
    return (
        np.where(shown < 0, 40, 200 + 300 * depths.clip(0, 9) % 50)[..., None]
        .repeat(3, -1)
        .astype(np.uint8)
    )


def floor_finder(views):
    """Stands for the network: the floor ends at the lowest bright row of each column."""
    view = View.of(load_settings(shipped("config/camera.yaml")))
    rows = (views[0, ::-1, ::-2, 0] > 120).argmax(0)
    return 1 / np.tan(-view.elevations()[::-1][rows])[None]


@pytest.mark.parametrize(
    ("lens", "matrix"),
    [
        (info(640, 480), mount()),
        (info(1280, 720, 1.2), mount(0.1, 0, 0.4, 0.25)),
        (info(320, 240, 1.9), mount(height=0.22, pitch=-0.05, roll=math.pi)),
    ],
)
def test_any_colour_camera_gives_the_network_the_same_view(lens, matrix):
    robot = Robot("camera", lens=lens, matrix=matrix, see=floor_finder)
    scan = robot.take(image(picture(lens, matrix)))
    assert scan.metres[AHEAD - 10 : AHEAD + 11 : 10] == pytest.approx([2.13, 2, 2.13], rel=0.2)


def test_a_distorted_frame_is_straightened():
    lens = info(320, 240)
    lens.d, lens.distortion_model = [-0.2, 0.03, 0.001, 0, 0], "plumb_bob"
    camera = Camera.from_info(lens, mount(), 320, 240, rectified=False)
    grid = np.dstack(np.meshgrid(np.arange(320), np.arange(240)))
    assert np.abs(camera.pixels(camera.rays()) - grid)[20:-20, 30:-30].max() < 0.5
    ideal = cv2.undistortPoints(np.array([[[30.0, 20.0]]]), camera.matrix, np.array(lens.d))
    assert camera.rays()[20, 30] == pytest.approx(mount()[:3, :3] @ [*ideal[0, 0], 1])


@pytest.mark.parametrize(
    ("file", "lens", "matrix", "cause"),
    [
        ("camera", info(), mount(height=1.0), "1.00 m above the floor.*0.18 to 0.48"),
        ("camera", info(view=0.6), mount(), "shows the floor in 3"),
        ("camera", info(), np.eye(4) + np.outer([0, 0, 0.3, 0], [0, 0, 0, 1]), "optical"),
        ("depth", info(), mount(pitch=-0.7), "must see the floor"),
    ],
)
def test_a_camera_that_cannot_serve_is_refused(file, lens, matrix, cause):
    frame = np.ones((120, 160), np.float32) if file == "depth" else picture(lens, matrix)
    with pytest.raises(UnfitSensorError, match=f"camera/.*image_raw is refused.*{cause}"):
        Robot(file, lens=lens, matrix=matrix, see=floor_finder).take(image(frame))


@pytest.mark.parametrize("file", ["camera", "depth"])
def test_a_frozen_picture_is_a_fault_only_once_the_robot_moves(file):
    robot = Robot(file, see=floor_finder)

    def frame(x):
        depths = depth_frame([WALL, STEP], robot.lens, robot.matrix, (x, 0, 0))[0]
        return image(depths if file == "depth" else picture(robot.lens, robot.matrix, (x, 0, 0)))

    for _ in range(10):
        robot.take(frame(0))
    assert not robot.fault
    for _ in range(4):
        robot.take(frame(0), (0.35, 0.0, 0.0))
    assert "frozen" in robot.fault
    robot.take(frame(0.35), (0.35, 0.0, 0.0))
    assert not robot.fault


def test_an_open_floor_with_no_noise_is_not_frozen():
    robot = Robot()
    scans = [robot.look([], (x, 0.0, 0.0)) for x in np.arange(0, 1, 0.05)]
    assert not robot.fault and np.isinf(scans[-1].metres).all()


@pytest.mark.parametrize(
    ("file", "frame", "cause"),
    [
        ("camera", np.zeros((120, 160, 3), np.uint8), "black"),
        (
            "camera",
            np.random.default_rng(0).integers(9, size=(120, 160, 3), dtype=np.uint8),
            "black",
        ),
        ("camera", np.full((120, 160, 3), 255, np.uint8), "white"),
        ("camera", np.ones((120, 160), np.float32), "set its type to depth"),
        ("depth", np.zeros((120, 160), np.uint16), "no readings"),
        ("depth", np.full((120, 160), np.nan, np.float32), "no readings"),
        ("depth", np.ones((60, 160), np.float32), "its CameraInfo is for"),
    ],
)
def test_a_frame_that_shows_nothing_is_a_fault(file, frame, cause):
    robot = Robot(file, see=floor_finder)
    robot.take(image(frame))
    assert cause in robot.fault


def test_a_blank_frame_just_before_a_known_wall_lets_the_robot_turn_away():
    robot = Robot(changes={"arena.camera.range_min": 0.4})
    for x in np.arange(1.0, 1.76, 0.05):
        scan = robot.look([WALL], (x, 0.0, 0.0), lambda depths: depths * (depths > 0.4))
    assert not robot.fault and not scan.in_view.any()
    assert scan.metres[AHEAD] == pytest.approx(0.25, abs=0.03)


def taught_robot():
    teacher = {"type": "depth", "topic": "camera/depth/image_raw", "teacher": True}
    robot = Robot("camera", {f"ranges.depth.{k}": v for k, v in teacher.items()})
    robot.look([WALL])
    return robot


@pytest.mark.parametrize(
    ("message", "camera_info", "cause"),
    [
        (SimpleNamespace(data=1.0), info(), "a SimpleNamespace is not an image"),
        (SimpleNamespace(format="mp3"), info(), "cannot be read as the type image"),
        (None, SimpleNamespace(data=1.0), "camera_info is a SimpleNamespace, not a CameraInfo"),
        (None, None, "it needs a CameraInfo"),
    ],
)
def test_a_wrong_message_for_a_taught_camera_is_a_fault_until_a_right_one_comes(
    message, camera_info, cause
):
    robot, pose = taught_robot(), (0.0, 0.0, 0.0)
    merger, frame = robot.merger, image(picture(robot.lens, robot.matrix, pose))
    merger.student.info = camera_info
    assert merger.training_sample(message or frame, pose, robot.time) is None
    assert cause in merger.faults["camera/image_raw"]
    merger.student.info = robot.lens
    assert merger.training_sample(frame, pose, robot.time) and not merger.faults


def test_a_depth_camera_answers_for_the_colour_frame_at_its_own_pose():
    robot = taught_robot()
    pose = 0.1, 0.0, 0.2
    frame = image(picture(robot.lens, robot.matrix, pose))
    view, answer = robot.merger.training_sample(frame, pose, robot.time + 0.1)
    bearings = View.of(robot.settings).bearings() + pose[2]
    assert view.shape == (64, 96, 3) and answer.shape == (COLUMNS,) and not answer[-4:].any()
    assert 0.3 * answer[2:36] == pytest.approx(1.9 / np.cos(bearings[2:36]), rel=0.04)
    assert not robot.merger.training_sample(frame, pose, robot.time + 1)[1].any()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"guard.scan.topic": "scan"}, "set guard.scan.topic to ranges"),
        ({"ranges.depth.teacher": True, "ranges.depth.type": "image"}, "is no colour camera"),
        ({"guard.pose.topic": ""}, "remembers obstacles by odometry"),
        ({"ranges.depth.topic": "ranges"}, "the merged scan itself"),
        ({"ranges.depth.typ": "depth"}, "did you mean ranges.depth.type"),
    ],
)
def test_settings_that_would_leave_a_sensor_unused_are_refused(changes, cause):
    with pytest.raises(RosPpoError, match=cause):
        Robot(changes=changes)
