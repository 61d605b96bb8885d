"""What can be checked of the launch files without ROS's launch packages."""

import ast

import pytest

from ros_ppo import RosPpoError
from ros_ppo.cli.main import NODES
from ros_ppo.launching import jobs
from ros_ppo.resources import shipped
from ros_ppo.settings import Settings


def names(plans):
    return [f"{plan.namespace.rstrip('/')}/{plan.executable}" for plan in plans]


@pytest.mark.parametrize("job", ["demo", "train", "deploy", "gazebo"])
def test_each_file_names_real_arguments_and_executables(job):
    source = shipped(f"launch/{job}.launch.py").read_text()
    (declared,) = (each.value for each in ast.parse(source).body if isinstance(each, ast.Assign))
    arguments = dict.fromkeys(eval(ast.unparse(declared)), "")
    assert {"params_file", "namespace", "use_sim_time"} <= arguments.keys() <= jobs.ARGUMENTS.keys()
    assert f"jobs.{job}," in source
    assert ("simulated=True" in source) == (job in ("demo", "gazebo"))
    plans = getattr(jobs, job)({**arguments, "model": "policy.onnx"})
    assert {plan.executable for plan in plans} <= set(NODES)


def test_arguments_name_real_parameters():
    parameters = {each.parameter for each in jobs.ARGUMENTS.values()} - {"", "use_sim_time"}
    assert parameters <= Settings().flat().keys()


def test_arguments_win_over_the_file_unless_empty(tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text(
        "/**:\n  ros__parameters: {seed: 3, use_sim_time: true, action.low: [0, -1.5]}\n"
        "/lab/collector:\n  ros__parameters: {run_dir: b, total_steps: 7}\n"
    )
    given = {"params_file": str(path), "namespace": "lab", "seed": "", "use_sim_time": ""}
    given |= {"run_dir": "yes: #1", "ppo.gamma": "0.5", "total_steps": "1e3"}
    for plan in jobs.train(given):
        settings = plan.settings
        assert (settings.seed, settings.run_dir, settings.ppo.gamma) == (3, "yes: #1", 0.5)
        assert (settings.total_steps, settings.action.low) == (1000, (0.0, -1.5))
        assert plan.use_sim_time
    assert not jobs.train({**given, "use_sim_time": "false"})[0].use_sim_time


@pytest.mark.parametrize(
    ("job", "arguments", "expected"),
    [
        (jobs.demo, {}, ["/learner", "/arena", "/collector"]),
        (jobs.train, {}, ["/learner", "/collector", "/guard"]),
        (jobs.train, {"control.mode": "lockstep"}, ["/learner", "/collector"]),
        (jobs.train, {"guard.enabled": "false"}, ["/learner", "/collector"]),
        (jobs.train, {"only": "learner"}, ["/learner"]),
        (jobs.train, {"only": "collector", "goal": "true"}, ["/collector", "/guard", "/goal"]),
        (jobs.deploy, {"model": "m.onnx", "namespace": "a"}, ["/a/policy", "/a/guard"]),
        (
            jobs.gazebo,
            {"sims": "2"},
            ["/learner", "/sim_0/gazebo", "/sim_0/collector", "/sim_1/gazebo", "/sim_1/collector"],
        ),
    ],
)
def test_the_nodes_that_run(job, arguments, expected):
    assert names(job(arguments)) == expected


def test_each_robot_of_a_team_is_driven_through_its_own_guard():
    arguments = {"only": "collector", "team.robots": "[a, b]"}
    plans = jobs.train(arguments)
    assert names(plans) == ["/collector", "/a/guard", "/b/guard"]


@pytest.mark.parametrize(
    ("job", "arguments", "words"),
    [
        (jobs.train, {"only": "guard"}, "collector or learner"),
        (jobs.train, {"ppo.gama": "0.9"}, "did you mean ppo.gamma"),
        (jobs.train, {"params_file": "absent.yaml"}, "absent.yaml"),
        (jobs.deploy, {}, "model:=FILE"),
        (jobs.demo, {"sims": "0"}, "sims:=0"),
        (jobs.demo, {"sims": "17"}, "takes 34 nodes"),
    ],
)
def test_a_bad_argument_is_named(job, arguments, words):
    with pytest.raises(RosPpoError, match=words):
        job(arguments)


def test_a_simulator_draws_the_trips_that_nobody_would_send():
    plans = jobs.gazebo({"params_file": str(shipped("config/navigate.yaml"))})
    assert names(plans) == ["/learner", "/gazebo", "/collector"]
    assert (plans[2].settings.episode.reset, plans[2].settings.collision.topic) == (
        "service",
        "collision",
    )


def test_a_collector_needs_no_copy_of_the_run_that_its_learner_starts_from(tmp_path):
    (path := tmp_path / "robot.yaml").write_text("/**: {ros__parameters: {init_from: runs/far}}")
    plans = jobs.train({"params_file": str(path), "only": "collector"})
    assert [plan.executable for plan in plans] == ["collector", "guard"]
