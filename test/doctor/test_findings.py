from types import SimpleNamespace

import pytest
from cameras import depth_frame, image, info, mount

from ros_ppo.doctor.findings import judge_base, judge_clock, judge_inference, judge_reset
from ros_ppo.doctor.needs import needs_of
from ros_ppo.doctor.topics import Publisher, judge_topic
from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings

pytest.importorskip("cv_bridge")

IMAGE = "sensor_msgs/msg/Image"
SCANNED = ("observations.scan", "collision", "guard.scan")
RELIABLE, BEST_EFFORT = [Publisher(IMAGE, False)], [Publisher(IMAGE, True)]


def frame(stamp, width=8, encoding="rgb8", missing=0):
    header = SimpleNamespace(stamp=SimpleNamespace(sec=stamp, nanosec=0))
    layout = {"width": width, "height": width, "step": 3 * width, "is_bigendian": 0}
    data = bytes(3 * width * width - missing)
    return SimpleNamespace(header=header, encoding=encoding, data=data, **layout)


def camera(publishers=RELIABLE, rate=20, delay=0.01, seconds=2, stuck=False, given=None, **look):
    """Return the findings on a camera that ran for the first `seconds` of 2."""
    settings = load_settings(overrides=given)
    (need,) = (each for each in needs_of(settings) if each.group == "observations.image")
    for index in range(int(seconds * rate)):
        now = 100 + index / rate
        need.receive(frame(100 if stuck else now - delay, **look), now)
    graph = {"/oak/image_raw": [IMAGE], "/camera/info": ["sensor_msgs/msg/CameraInfo"]}
    return judge_topic(need, "/camera/image_raw", publishers, graph, settings, 102.0)


@pytest.mark.parametrize(("height", "level"), [(0.3, "ok"), (-0.1, "error")])
def test_a_range_sensor_is_judged_with_its_camera_info_and_its_mounting(height, level):
    settings, lens = load_settings(shipped("config/depth.yaml")), info()
    tree = SimpleNamespace(on_base=lambda *_: mount(height=height))
    tree.latest = lambda *frames: {}[frames]
    needs = [each for each in needs_of(settings, tree) if each.group == "ranges.depth"]
    findings = []
    for need, message in zip(needs, (lens, image(depth_frame([], lens, mount())[0])), strict=True):
        for index in range(40):
            message.header.stamp = SimpleNamespace(sec=100 + index / 20, nanosec=0)
            need.receive(message, 100 + index / 20)
        findings += judge_topic(need, need.feed.source.topic, RELIABLE, {}, settings, 102.0)
    assert [each.level for each in findings] == ["ok", level]


def test_a_healthy_camera_is_described():
    (finding,) = camera()
    assert finding.level == "ok"
    assert finding.text == f"{IMAGE}, reliable, 8x8 rgb8, 20.0 Hz, 10 ms old"


@pytest.mark.parametrize(
    ("fault", "level", "text", "remedy"),
    [
        ({"publishers": [], "seconds": 0}, "error", "nothing publishes", "to /oak/image_raw?"),
        ({"seconds": 0}, "error", "no message arrived", "driver"),
        ({"publishers": BEST_EFFORT, "seconds": 0}, "error", "no message", "large_images.xml"),
        ({"rate": 4, "width": 480}, "warning", "4.0 Hz", "images.xml"),
        ({"rate": 4}, "warning", "4.0 Hz", "control.rate_hz"),
        ({"seconds": 1}, "error", "silent for 1.05 s", "control.sensor_timeout"),
        ({"delay": 0.3}, "warning", "300 ms after capture", "control.rate_hz"),
        ({"delay": -30}, "warning", "+30.05 s off", "chrony"),
        ({"delay": 1.5}, "error", "1.5 s old", "control.old_stamps"),
        ({"stuck": True}, "error", "stamps stand still", "driver"),
        ({"encoding": "nv99"}, "error", "nv99", "observations.image"),
        ({"missing": 1}, "error", "191", "publisher"),
        ({"publishers": [*RELIABLE, Publisher("a/msg/B", False)]}, "error", "a/msg/B", "stop one"),
        (
            {"publishers": BEST_EFFORT, "given": {"observations.image.qos": "reliable"}},
            "error",
            "cannot receive",
            "observations.image.qos",
        ),
        (
            {"given": {"observations.image.message_type": "std_msgs/Bool"}},
            "error",
            "not std_msgs/Bool",
            "message_type",
        ),
        ({"given": {"observations.image.type": "scan"}}, "error", "cannot be read", "LaserScan"),
    ],
)
def test_each_fault_of_a_camera_is_found_with_its_remedy(fault, level, text, remedy):
    (finding,) = camera(**fault)
    assert finding.level == level
    assert text in finding.text
    assert remedy in finding.remedy


@pytest.mark.parametrize(
    ("group", "ranges", "level", "text"),
    [
        ("observations.scan", [2.0] * 360, "ok", "Hz"),
        ("observations.scan", [2.0] * 180, "warning", "does not cover 17 of the 36 sectors"),
        *((group, [0.0] * 360, "error", "blind") for group in SCANNED),
    ],
)
def test_a_scanner(group, ranges, level, text):
    given = {"observations.scan.type": "scan", "guard.stop_gap": 0.1}
    settings = load_settings(overrides={**given, **{f"{each}.topic": "scan" for each in SCANNED}})
    (need,) = (each for each in needs_of(settings) if each.group == group)
    geometry = {"angle_min": 0, "angle_increment": 0.0174533, "range_min": 0.1, "range_max": 8}
    for index in range(40):
        need.receive(SimpleNamespace(ranges=ranges, **geometry), 100 + index / 20)
    publishers = [Publisher("sensor_msgs/msg/LaserScan", True)]
    (finding,) = judge_topic(need, "/scan", publishers, {}, settings, 102.0)
    assert finding.level == level and text in finding.text


def test_a_lockstep_robot_may_be_silent():
    assert camera(seconds=0, given={"control.mode": "lockstep"})[0].level == "ok"


@pytest.mark.parametrize(
    ("wanted", "listeners", "rivals", "level"),
    [
        ("auto", ["twist_stamped"], [], "ok"),
        ("auto", [], [], "error"),
        ("auto", ["twist", "twist_stamped"], [], "error"),
        ("twist", ["twist", "twist_stamped"], [], "ok"),
        ("twist", ["twist_stamped"], [], "error"),
        ("twist", ["twist"], ["teleop"], "warning"),
    ],
)
def test_the_base(wanted, listeners, rivals, level):
    settings = load_settings(overrides={"action.type": wanted})
    assert judge_base("/cmd_vel", listeners, rivals, settings).level == level


def test_the_reset_service():
    offers = [["std_srvs/srv/Empty"], ["std_srvs/srv/SetBool"], []]
    levels = [judge_reset("/reset", each, load_settings()).level for each in offers]
    assert levels == ["ok", "error", "error"]


def test_the_clock():
    cases = [(False, False, 1), (True, True, 5), (False, True, 1), (True, True, 0)]
    assert [judge_clock(*case).level for case in cases] == ["ok", "ok", "warning", "error"]


def test_inference_must_fit_the_period():
    levels = [judge_inference(seconds, 0.1).level for seconds in (0.01, 0.06, 0.11)]
    assert levels == ["ok", "warning", "error"]
