import re
import sqlite3
import subprocess
import sys

import mcap.reader
import mcap.writer
import numpy as np
import pytest
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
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


def write_bag(path, events, storage="MCAP", namespace="", store=STORE, prepare=None):
    bag = Writer(path, version=9, storage_plugin=StoragePlugin[storage])
    if prepare:
        prepare(bag)
    with bag:
        kinds = {topic: message.__msgtype__ for _, topic, message in events}
        connections = {
            topic: bag.add_connection(f"{namespace}/{topic}", kind, typestore=store)
            for topic, kind in kinds.items()
        }
        for time, topic, message in sorted(events, key=lambda event: event[0]):
            data = store.serialize_cdr(message, kinds[topic])
            bag.write(connections[topic], round((100 + time) * 1e9), data)
    return path


def imported(bag, *options):
    output = bag.parent / "shown.zip"
    if main(["import-bag", str(bag), "--output", str(output), *options]):
        return None
    return [segment for _, segment in read_segments(output, SPEC)]


@pytest.fixture(params=["MCAP", "SQLITE3"])
def storage(request):
    return request.param


@pytest.fixture
def import_bag(storage, tmp_path):
    def import_bag(events, *options, namespace=""):
        return imported(write_bag(tmp_path / "bag", events, storage, namespace), *options)

    return import_bag


def driving(steps=40, latency=0.0):
    events = []
    for tick in range(steps):
        events += sensors(tick / 10 + 0.05, tick % 256, 2.0, latency=latency)
        events += command(tick / 10 + 0.06, 0.0)
    return events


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


@pytest.mark.parametrize("speed", [0.3, 2])
@pytest.mark.parametrize("clock", ["/clock", "/camera/image_raw"])
def test_a_simulator_at_another_speed_loses_no_steps(tmp_path, capsys, speed, clock):
    events = driving()
    for tick in range(17 * (clock == "/clock")):
        time = make("builtin_interfaces/Time", 100 + tick // 4, tick % 4 * 250_000_000)
        events.append((tick / 4, "clock", make("rosgraph_msgs/Clock", time)))
    recorded = [(1e6 + time / speed, *rest) for time, *rest in events]
    (segment,) = imported(write_bag(tmp_path / "bag", recorded))
    assert red(segment) == list(range(40))
    assert f"time was taken from {clock}, at {speed:.2f} of" in capsys.readouterr().out


def test_stamps_that_hardly_advance_are_no_clock_and_are_named(tmp_path, capsys):
    events = driving()
    for time, topic, message in events:
        if topic == "camera/image_raw":
            message.header.stamp = make("builtin_interfaces/Time", 1, round(1000 * time))
    imported(write_bag(tmp_path / "bag", [(1e6 + time, *rest) for time, *rest in events]))
    said = capsys.readouterr().out
    assert "stamp" in said and "time was taken from" not in said


@pytest.mark.parametrize("latency, words", [(0.3, "waited for camera"), (1.5, "1.5 s old")])
def test_every_command_is_accounted_for(tmp_path, capsys, latency, words):
    imported(write_bag(tmp_path / "bag", driving(latency=latency)))
    said = capsys.readouterr().out
    assert words in said and "of 40 commands" in said
    assert sum(map(int, re.findall(r"(?:used|skipped) (\d+)", said))) == 40


@pytest.mark.parametrize("mode", ["FILE", "MESSAGE"])
def test_a_compressed_bag_with_no_metadata(tmp_path, storage, mode):
    def compress(bag):
        bag.set_compression(CompressionMode[mode], CompressionFormat.ZSTD)

    bag = write_bag(tmp_path / "bag", driving(), storage, prepare=compress)
    (bag / "metadata.yaml").unlink()
    assert imported(bag)[0].steps == 39


def rewritten(bag):
    """Make its MCAP file as a recorder does: in many chunks, and with a type that it lacked."""
    (path,) = bag.glob("*.mcap")
    with path.open("rb") as file:
        records = list(mcap.reader.make_reader(file).iter_messages())
    with path.open("wb") as file:
        writer = mcap.writer.Writer(file, chunk_size=1000)
        writer.start("ros2")
        for name, encoding in {"Unknown": "unknown", "Broken": "ros2msg"}.items():
            schema = writer.register_schema(f"odd/msg/{name}", encoding, b"int32[ =")
            writer.add_message(writer.register_channel(f"/{name}", "cdr", schema), 0, b"", 0)
        channels = {}
        for schema, channel, message in records:
            if channel.topic not in channels:
                kind = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[channel.topic] = writer.register_channel(channel.topic, "cdr", kind)
            writer.add_message(channels[channel.topic], message.log_time, message.data, 0)
        writer.finish()
    return path


def test_bad_definitions_on_other_topics_do_no_harm(tmp_path):
    assert imported(rewritten(write_bag(tmp_path / "bag", driving())))[0].steps == 39


def test_a_bag_cut_short_gives_what_is_left_and_says_so(tmp_path, capsys, storage):
    bag = write_bag(tmp_path / "bag", driving(250), storage)
    path = rewritten(bag) if storage == "MCAP" else next(bag.glob("*.db3"))
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 4])
    (segment,) = imported(bag)
    assert 50 < segment.steps < 249 and red(segment) == list(range(segment.steps + 1))
    assert "is cut short or damaged" in capsys.readouterr().out
    path.write_bytes(whole[:100])
    assert imported(bag) is None and "is cut short or damaged" in capsys.readouterr().err


def test_a_bag_without_definitions_has_humbles_types(tmp_path):
    humble, events = get_typestore(Stores.ROS2_HUMBLE), []
    for time, topic, message in driving():
        if topic == "camera/image_raw":  # A Range has had a variance since Iron.
            sonar = humble.types["sensor_msgs/msg/Range"](message.header, 0, 0.5, 0.0, 4.0, np.inf)
            events.append((time, "sonar", sonar))
        events.append((time, topic, message))
    bag = write_bag(tmp_path / "bag", events, "SQLITE3", store=humble)
    database = sqlite3.connect(next(bag.glob("*.db3")), isolation_level=None)
    database.execute("DROP TABLE message_definitions")
    database.close()
    assert imported(bag, "-p", "collision.topic:=sonar")[0].steps == 39


def test_a_reader_that_leaves_early_costs_nothing(tmp_path):
    bag, output = write_bag(tmp_path / "bag", driving()), tmp_path / "shown.zip"
    arguments = [sys.executable, "-u", "-m", "ros_ppo", "import-bag", bag, "--output", output]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert read_segments(output, SPEC)
