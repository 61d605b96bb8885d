"""The rules of docs/architecture.md on what may import what."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import ros_ppo

PACKAGE = Path(ros_ppo.__file__).parent
FOUNDATION = {"compiled", "errors", "experience", "plugins", "resources", "settings", "spec"}
# Each part may also use the foundation, and whatever the parts listed for it may use.
BUILDS_ON = {
    "buffers": [],
    "models": ["sensors"],
    "algorithms": ["models", "wire"],
    "wire": ["buffers"],
    "acting": ["wire"],
    "robot": [],
    "safety": ["sensors"],
    "sensors": ["robot"],
    "navigation": ["safety", "sensors"],
    "task": ["acting", "navigation", "safety", "sensors"],
    "control": ["task"],
    "recordings": ["task"],
    "doctor": ["task"],
    "runs": ["acting"],
    "sim": ["navigation", "task"],
    "learning": ["algorithms", "runs", "sim"],
    "deployment": ["robot", "runs"],
    "isolation": [],
    "launching": ["deployment", "isolation"],
    "environment": ["deployment", "isolation"],
    "nodes": ["control", "learning", "doctor", "deployment"],
    "cli": ["nodes", "isolation", "recordings"],
    "__main__": ["cli"],
    "__init__": [],
    **{part: [] for part in FOUNDATION},
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)


IMPORTS = {
    path.relative_to(PACKAGE).with_suffix(""): {tuple(n.split(".")) for n in imports_of(path)}
    for path in PACKAGE.rglob("*.py")
}


def importers(library):
    return [module for module, names in IMPORTS.items() if library in {name[0] for name in names}]


def reach(part):
    return {part}.union(*map(reach, BUILDS_ON[part]))


def test_imports_go_one_way():
    upward = {
        f"{module} imports {name[1]}"
        for module, names in IMPORTS.items()
        for name in names
        if name[0] == "ros_ppo" and name[1] not in reach(module.parts[0]) | FOUNDATION
    }
    assert upward == set()


def test_ros_stays_in_its_place():
    assert {module.parts[0] for module in importers("rclpy")} == {"nodes"}
    assert len(importers("cv_bridge")) == 1
    assert importers("launch") == [Path("launching/description")]


def test_nothing_is_pickled():
    assert importers("pickle") == []


def run_without(libraries, code):
    block = f"import sys; sys.modules.update(dict.fromkeys({libraries!r}))\n"
    result = subprocess.run([sys.executable, "-c", block + code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_what_runs_on_the_robot_needs_nothing_from_the_learner_extra():
    pytest.importorskip("rclpy")
    run_without(
        ["torch", "gymnasium", "jinja2", "matplotlib", "PIL", "rosbags", "tensorboard", "tqdm"],
        "from ros_ppo.nodes import collector, doctor, goal, guard, policy\n"
        "from ros_ppo.launching import jobs\n"
        "from ros_ppo.cli.main import main; main(['--help'])",
    )


def test_gym_needs_no_ros(tmp_path):
    arguments = ["gym", "CartPole-v1", "--steps", "64", "--run-dir", str(tmp_path)]
    run_without(
        ["rclpy", "cv_bridge", "cv2", "std_msgs", "sensor_msgs", "geometry_msgs"],
        f"from ros_ppo.cli.main import main; sys.exit(main({arguments!r}))",
    )


@pytest.mark.parametrize("imports", ["gymnasium", "ros_ppo, gymnasium", "gymnasium, ros_ppo"])
def test_the_robot_environment_is_found_in_any_order_of_imports(imports):
    # The id is resolved before the arguments are looked at, so no robot is needed.
    run_without(
        ["torch"],
        f"import {imports}, pytest\n"
        "with pytest.raises(TypeError, match='RobotEnv.*absent'):\n"
        "    gymnasium.make('ros_ppo:Robot-v0', absent=True)",
    )
