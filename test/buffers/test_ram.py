import resource

import psutil
import pytest
from rollouts import CAMERA

from ros_ppo import RosPpoError
from ros_ppo.buffers import ReplayBuffer, ram

REFUSAL = r"needs 0.8 GB.*0.[0-4] GB are free.*lower replay.capacity"


@pytest.mark.parametrize(
    ("kind", "counter"), [(resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")]
)
def test_a_replay_buffer_beyond_a_ulimit_is_refused_with_its_size(kind, counter):
    before, used = resource.getrlimit(kind), getattr(psutil.Process().memory_info(), counter)
    resource.setrlimit(kind, (used + 300_000_000, before[1]))
    try:
        with pytest.raises(RosPpoError, match=REFUSAL):
            ReplayBuffer(CAMERA, 1_000_000)
        assert ReplayBuffer(CAMERA, 1000).capacity == 1000
    finally:
        resource.setrlimit(kind, before)


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/robot/learner", "robot/memory.max"),
        ("5:cpu,cpuacct:/docker/a\n4:memory:/docker/a", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, groups, file):
    limit = psutil.Process().memory_info().rss + 300_000_000
    for name, text in {"own": groups, "robot/learner/memory.max": "max", file: limit}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(ram, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(ram, "_CGROUPS", tmp_path)
    with pytest.raises(RosPpoError, match=REFUSAL):
        ReplayBuffer(CAMERA, 1_000_000)
