"""People in the arena, and what a robot's tracker makes of them."""

import math

import numpy as np
import pytest

from ros_ppo.errors import RosPpoError
from ros_ppo.learning.evaluation import evaluate
from ros_ppo.resources import shipped
from ros_ppo.runs.evaluations import stored_evaluations
from ros_ppo.sensors.tracker import moving, still
from ros_ppo.settings import load_settings
from ros_ppo.sim.arena.people import TOP_SPEED
from ros_ppo.sim.arena.recorded_people import load_recording
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.sim.arena.world import Arena

BODIES, LEGS = {"arena.scanner.height": 1.0}, {"arena.scanner.height": 0.2}
EXACT = {f"arena.randomize.{name}": 0.0 for name in ("latency", "motor_lag", "wheel_slip")}
HEADER = "seconds,person,x,y\n"


def crowd(changes=None):
    return load_settings(shipped("config/crowd.yaml"), EXACT | (changes or {}))


@pytest.fixture
def meeting(tmp_path):
    """Return a robot at the origin, facing x, and people who each start with a velocity."""

    def make(people, changes=None):
        rows = [
            f"{t},{name},{x + vx * t},{y + vy * t}"
            for name, (x, y, vx, vy) in enumerate(people)
            for t in (0, 20)
        ]
        rows += [
            f"{t},far,{t - 40},{t - 40}" for t in (21, 22, 23)
        ]  # So that there is room to start.
        (path := tmp_path / "people.csv").write_text(HEADER + "\n".join(rows))
        task = ArenaTask(crowd({"arena.crowd.recording": str(path), **(changes or {})}))
        first = task.arena.scene.bodies[0, 1]
        origin = np.array([first["x"], first["y"]]) - people[0][:2]  # The file is centred.
        task.arena.poses[0] = *origin, 0.0
        task.arena.placed()
        task.guard.restart(task.arena.robots)
        return task

    return make


def drive(task, command, steps):
    return [task.advance(np.array([command])).endings[0] for _ in range(steps)]


def tracks(task):
    arena = task.arena
    return moving(arena.tracker, 0, tuple(arena.odometry[0]), arena.time)


def test_generated_people_walk_stand_and_keep_apart():
    arena, speeds, gaps = Arena(crowd(), 8), [], []
    for _ in range(100):
        arena.step(np.zeros((8, 2)), 0.1)
    for bodies, gaits in zip(arena.scene.bodies[:, 1:], arena.scene.crowd.gaits, strict=True):
        places = (bodies["x"] + 1j * bodies["y"])[bodies["solid"]]
        speeds += np.hypot(gaits["vx"], gaits["vy"])[bodies["solid"]].tolist()
        gaps += np.sort(abs(places - places[:, None]))[:, 1].tolist()
    slow, fast = np.quantile(speeds, [0.03, 0.97])
    assert slow < 0.2 and fast > 1.2 and max(speeds) <= TOP_SPEED + 1e-9
    assert np.quantile(gaps, 0.03) > 0.4


@pytest.mark.parametrize("yielding", [0.0, 1.0])
def test_only_blind_people_walk_into_a_robot_that_stands(yielding):
    arena, hit = Arena(crowd({"arena.crowd.yielding": yielding}), 8), np.zeros(8, bool)
    for _ in range(200):
        arena.step(np.zeros((8, 2)), 0.1)
        hit |= arena.collisions
    assert hit.sum() == 0 if yielding else hit.sum() > 3


def test_a_seed_gives_the_same_people_in_any_number_of_copies():
    one, three = Arena(crowd(), 1, seed=4), Arena(crowd(), 3, seed=4)
    one.reset()
    for _ in range(30):
        one.step(np.zeros((1, 2)), 0.1), three.step(np.zeros((3, 2)), 0.1)
    assert (one.scene.bodies[0] == three.scene.bodies[1]).all()


def test_a_low_scanner_sees_two_legs_and_a_high_one_a_body(meeting):
    seen = [np.isfinite(meeting([(2, 0, 0, 0)], each).arena.scans()[0]) for each in (LEGS, BODIES)]
    assert 3 <= seen[0].sum() <= 8 and 14 <= seen[1].sum() <= 15


@pytest.mark.parametrize(
    ("person", "command", "who"),
    [((3, 0, -1.5, 0), (0, 0), "person"), ((3, 0.3, -1.5, 0), (0.5, 0), "both")],
)
def test_a_contact_says_who_was_moving(meeting, person, command, who):
    task = meeting([person], {"guard.enabled": False, "collision.topic": "collision"})
    while not (ending := drive(task, command, 1)[0]):
        assert "contact" not in task.arena.scene.trip(0)
    assert (ending, task.arena.scene.trip(0)["contact"]) == ("collision", who)


@pytest.mark.parametrize("scanner", [BODIES, LEGS, {"arena.scanner.rays": 1440}])
@pytest.mark.parametrize("command", [(0, 0), (0.7, 1.5)])
def test_it_tracks_people_who_come_go_cross_and_walk_side_by_side(meeting, scanner, command):
    people = [
        (4, 0, -1, 0),
        (-2, -1, -0.6, -0.3),
        (2, 3, -1.6, 0),
        (0, -3, 0, 0.5),
        (0.55, -3, 0, 0.5),
    ]
    task = meeting(people, scanner)
    start = task.arena.poses[0, :2].copy()
    drive(task, command, 12)
    found = moving(task.arena.tracker, 0, (*start, 0.0), task.arena.time)
    assert len(found) == len(people)
    for x, y, vx, vy in people:
        errors = np.abs(found[:, :4] - (x + 1.2 * vx, y + 1.2 * vy, vx, vy))
        assert (errors < (0.15, 0.15, 0.3, 0.3)).all(1).any()


def test_a_near_person_is_where_the_track_says(meeting):
    task = meeting([(-1, 0.8, 1, 0)], BODIES)
    drive(task, (0, 0), 10)
    assert tracks(task)[0, :2] == pytest.approx((0, 0.8), abs=0.025)


def test_tracks_seldom_stray_between_people_in_a_dense_crowd():
    task, errors = ArenaTask(crowd(BODIES | {"arena.crowd.yielding": 1.0}), 12), []
    arena = task.arena
    for _ in range(100):
        task.advance(np.zeros((12, 2)))
        for robot, bodies in enumerate(arena.scene.bodies[:, 1:]):
            own = arena.tracker.tracks[robot, : arena.tracker.counts[robot, 0]]
            seen = (own["x"] + 1j * own["y"])[own["moved"] == arena.time]
            near = seen[abs(seen - complex(*arena.poses[robot, :2])) < 3]
            errors += abs(near[:, None] - bodies["x"] - 1j * bodies["y"]).min(1).tolist()
    assert len(errors) > 2000 and np.mean(np.greater(errors, 0.12)) < 0.04


def test_a_person_who_stands_is_an_obstacle_and_does_not_move(meeting):
    task = meeting([(2, 1, 0, 0)], BODIES)
    drive(task, (0.7, 0), 15)
    assert not len(tracks(task)) and len(still(task.arena.tracker, 0, (0.0, 0.0, 0.0))) > 5


def test_walls_and_furniture_seldom_seem_to_move():
    empty = {"arena.crowd.square": False, "arena.buildings": 8, "arena.people": 0}
    task, ghosts = ArenaTask(crowd(empty), 8), []
    for _ in range(100):
        bearing = task.observation["goal_bearing"][:, 0]
        task.step(np.column_stack([0.7 * (abs(bearing) < 0.5), np.clip(3 * bearing, -2, 2)]))
        for robot, pose in enumerate(task.arena.odometry):
            found = moving(task.arena.tracker, robot, tuple(pose), task.arena.time)
            ghosts.append((np.hypot(*found[:, :2].T) < 3).sum())
    assert np.mean(ghosts) < 0.05


def test_the_sweeps_show_which_choices_lead_into_a_crossing_person(meeting):
    task = meeting([(1.8, -2.8, 0, 1)], BODIES)
    drive(task, (0, 0), 8)
    sweeps = dict(
        zip(task.spec.action.commands, task.observation["sweeps"].reshape(28, -1), strict=True)
    )
    assert sweeps[1, 0][3] < -0.3 and sweeps[1, 0][0] == 1
    assert sweeps[0, 0][:5].min() == 1 and sweeps[1, 2][:4].min() > 0.5
    assert sweeps[1, 0][-3:] == pytest.approx([0.55, 0, 0], abs=0.02)


def test_the_guard_lets_a_robot_flee_from_someone_close_behind(meeting):
    task, speeds = meeting([(-1.4, 0, 1, 0)], BODIES), []
    drive(task, (0, 0), 6)
    for _ in range(15):
        assert drive(task, (1, 0), 1) == [None]
        speeds.append(task.guard.applied[0, 0])
    assert min(speeds) == 1


def test_a_robot_drives_on_when_the_person_who_blocked_it_has_passed(meeting):
    task, speeds = meeting([(0.7, -0.7, 0, 0.7)], BODIES), []
    drive(task, (0, 0), 3)
    for _ in range(25):
        assert drive(task, (1, 0), 1) == [None]
        speeds.append(task.guard.applied[0, 0])
    assert min(speeds) < 0.3 and speeds[-1] == 1


def test_a_recording_is_read_as_people_save_it(tmp_path):
    (clean := tmp_path / "clean.csv").write_text(HEADER + "0,1,0,0\n2,1,4,2\n1,2,1,1\n")
    text = '\ufeffPerson, X, Y, Seconds\r\n"1", 4, 2, 2\r\n2,1,1,1\r\n1,0,0,0\r\n,,,\r\n\r\n'
    (saved := tmp_path / "saved.csv").write_bytes(text.encode())
    first, second = (load_recording(str(each)) for each in (clean, saved))
    assert (first.rows == second.rows).all() and len(first.places(0.5)) == 1
    assert first.places(1.0)[0] - first.places(0.0)[0] == pytest.approx([2, 1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot read"),
        ("t,id,x,y\n", "must begin with the line"),
        (HEADER, "has no people"),
        (HEADER + "0,1,0,0\n1,1,nan,0\n", "line 3"),
        (HEADER + "0,1,0\n", "line 2"),
        (HEADER + "0,1,0,0\n1,1,9000,0\n", "limit is 200 m"),
    ],
)
def test_a_bad_recording_is_refused_with_its_cause(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "people.csv").write_text(text)
    with pytest.raises(RosPpoError, match=cause):
        load_recording(str(tmp_path / "people.csv"))


def test_a_crossing_starts_clear_and_nobody_appears_beside_the_robot(tmp_path):
    rng = np.random.default_rng(0)
    walks = [(t, *rng.uniform(-5, 5, 2)) for t in rng.uniform(0, 100, 300)]
    rows = [f"{t + s},{i},{x},{y}" for i, (t, x, y) in enumerate(walks) for s in (0, 5)]
    (path := tmp_path / "people.csv").write_text(HEADER + "\n".join(rows))
    arena = Arena(crowd({"arena.crowd.recording": str(path)}), 8)
    assert all(7 <= each <= 12.1 for each in arena.guidance["goal_distance"])
    people, first = arena.scene.bodies[:, 1:], arena.scene.bodies["solid"][:, 1:].copy()
    for _ in range(100):
        apart = np.hypot(people["x"] - arena.poses[:, :1], people["y"] - arena.poses[:, 1:2])
        assert (apart > np.where(first, 1.5, 2.0))[people["solid"]].all()
        arena.step(np.zeros((8, 2)), 0.1)
    assert (people["solid"] & ~first).any(1).all() and math.isfinite(apart.sum())


def test_a_score_keeps_clips_of_contacts_and_counts_who_moved(tmp_path, capsys):
    from benchmarks.controllers import PurePursuit

    task = ArenaTask(crowd({"arena.crowd.yielding": 0.0}), 4)
    tuning = {name: values[0] for name, values in PurePursuit.CHOICES.items()}
    scores = evaluate(PurePursuit(task, 8, tuning), task, 8, tmp_path, {})
    contacts = sum(scores[f"eval_{who}_moved"] for who in ("robot", "person", "both"))
    ((folder, _),) = stored_evaluations(tmp_path)
    assert 0 < min(contacts, 6) == len(list(folder.glob("*-collision-*-moved.gif")))
    assert "while only the person moved" in capsys.readouterr().out
