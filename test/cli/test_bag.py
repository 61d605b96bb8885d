import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from ros_ppo.cli.main import main
from ros_ppo.learning.gym_loop import train_gym
from ros_ppo.runs.segment_files import read_segments
from ros_ppo.settings import load_settings
from ros_ppo.spec import ObservationSpec, Spec

STORE = get_typestore(Stores.LATEST)
SPEC = Spec(
    observations={
        "goal_distance": ObservationSpec(shape=(1,)),
        "image": ObservationSpec(shape=(32, 32, 3), dtype="uint8"),
    },
    action=load_settings().action.spec(),
)


def make(name, *fields):
    return STORE.types[name.replace("/", "/msg/")](*fields)


def sensors(time, pixel, distance, collided=False, latency=0.0):
    header = make("std_msgs/Header", make("builtin_interfaces/Time", 100, 0), "camera")
    header.stamp.sec, header.stamp.nanosec = divmod(round((100 + time) * 1e9), 10**9)
    pixels = np.tile(np.uint8([0, 0, pixel]), 4)
    image = make("sensor_msgs/Image", header, 2, 2, "bgr8", 0, 6, pixels)
    return [
        (time, "goal_distance", make("std_msgs/Float32", distance)),
        (time, "collision", make("std_msgs/Bool", collided)),
        (time + latency, "camera/image_raw", image),
    ]


def command(time, turn, speed=0.2):
    parts = make("geometry_msgs/Vector3", speed, 0, 0), make("geometry_msgs/Vector3", 0, 0, turn)
    return [(time, "cmd_vel", make("geometry_msgs/Twist", *parts))]


@pytest.fixture(params=["MCAP", "SQLITE3"])
def import_bag(request, tmp_path):
    def import_bag(events, *options, namespace=""):
        with Writer(
            tmp_path / "bag", version=9, storage_plugin=StoragePlugin[request.param]
        ) as bag:
            kinds = {topic: message.__msgtype__ for _, topic, message in events}
            connections = {
                topic: bag.add_connection(f"{namespace}/{topic}", kind, typestore=STORE)
                for topic, kind in kinds.items()
            }
            for time, topic, message in sorted(events, key=lambda event: event[0]):
                data = STORE.serialize_cdr(message, kinds[topic])
                bag.write(connections[topic], round((100 + time) * 1e9), data)
        output = tmp_path / "shown.zip"
        if main(["import-bag", str(tmp_path / "bag"), "--output", str(output), *options]):
            return None
        return [segment for _, segment in read_segments(output, SPEC)]

    return import_bag


def red(segment):
    """The red of each observation, the final one included."""
    rollout = segment.rollout
    frames = [*rollout.observations["image"][:, 0], rollout.final_observations["image"][0]]
    return [int(frame[0, 0, 0]) for frame in frames]


def test_lockstep_episodes_and_training_on_them(import_bag, capsys, tmp_path):
    events = sensors(0, 10, 1.0) + command(1, 0.5) + sensors(2, 11, 0.6)
    events += command(3, -3.0) + sensors(4, 12, 0.2)
    events += sensors(5, 20, 2.0) + command(6, 0.0) + sensors(7, 21, 1.9)  # Reset at no ending.
    events += sensors(8, 30, 3.0) + command(9, 0.0) + sensors(10, 31, 3.0, collided=True)
    events += sensors(11, 40, 1.0) + command(12, 0.0) + sensors(13, 41, np.nan)
    options = "-p", "control.mode:=lockstep", "--namespace", "robot1"
    segments = import_bag(events, *options, namespace="/robot1")
    assert [red(each) for each in segments] == [[10, 11, 12], [20, 21], [30, 31]]
    assert [s.episodes[0].ending for s in segments] == ["success", "interrupted", "collision"]
    columns, weights = segments[0].rollout.columns, load_settings().reward
    np.testing.assert_allclose(columns["action"][:, 0], [[1, 0.5], [1, -1]], atol=1e-6)
    each_step = 0.4 * weights.progress + weights.step
    assert columns["reward"][:, 0] == pytest.approx([each_step, each_step + weights.success])
    said = capsys.readouterr().out
    assert "kept 4 steps in 3 episodes" in said and "1 commands were changed" in said
    assert "skipped 1: goal_distance: the reading is NaN" in said

    given = {"run_dir": str(tmp_path / "run"), "demonstrations.path": str(tmp_path / "shown.zip")}
    given |= {"total_steps": 8, "rollout.steps": 8, "episode.max_steps": 3, "threads": 1}
    given |= {"demonstrations.gradient_steps": 2}
    assert train_gym("ros_ppo.sim:Arena-v0", given, evaluation_episodes=1)["finished"]


def test_real_time_averages_commands_and_cuts_at_jumps_and_gaps(import_bag, capsys):
    """Sensors at 25 Hz paint their tick, and a joystick at 50 Hz wobbles around 0.5."""
    events = []
    for tick in range(100):
        distance = 3 - 0.004 * tick + (tick >= 30)
        events += [] if 55 <= tick < 80 else sensors(tick * 0.04, tick, distance, latency=0.03)
        events += command(tick * 0.04 + 0.005, 0.4) + command(tick * 0.04 + 0.025, 0.6)
    segments = import_bag(events)
    assert len(segments) == 3 and sum(each.steps for each in segments) >= 22
    for segment, first, last in zip(segments, (0, 30, 80), (29, 54, 99), strict=True):
        ticks = red(segment)
        assert first - 1 <= ticks[0] and ticks[-1] <= last and set(np.diff(ticks)) <= {2, 3}
        assert abs(segment.rollout.columns["action"][:, 0, 1] - 0.5).max() < 0.03
        assert abs(segment.rollout.columns["reward"]).max() < 0.1
    said = capsys.readouterr().out
    assert "distance jumped" in said and "was silent" in said


def test_standing_at_the_goal_is_no_new_episode(import_bag):
    events = []
    for tick in range(20):
        events += sensors(tick / 10, tick, 0.41 - 0.02 * tick) + command(tick / 10 + 0.01, 0.0)
    (segment,) = import_bag(events)
    assert (red(segment), segment.episodes[0].ending) == ([0, 1, 2, 3, 4, 5, 6], "success")


def test_a_missing_topic_is_named(import_bag, capsys):
    assert import_bag(sensors(0, 0, 1.0)[1:] + command(1, 0.0)) is None
    assert "no topic /goal_distance" in capsys.readouterr().err


def test_what_is_no_bag_is_refused(tmp_path, capsys):
    (tmp_path / "x.mcap").write_text("text")
    for name in ("x.mcap", "absent"):
        assert main(["import-bag", str(tmp_path / name), "--output", str(tmp_path / "out")]) == 1
        assert "cannot read the bag" in capsys.readouterr().err
