import runpy
import subprocess
import sys
from pathlib import Path
from shutil import copytree
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement

from ros_ppo import RosPpoError
from ros_ppo.cli.main import NODES
from ros_ppo.resources import shipped

ROOT = Path(__file__).parents[1]
MANIFEST = ElementTree.parse(ROOT / "package.xml")


@pytest.fixture
def setup_arguments(monkeypatch):
    def read(command):
        given = {}
        monkeypatch.chdir(ROOT)
        monkeypatch.setattr(sys, "argv", ["setup.py", command])
        monkeypatch.setattr("setuptools.setup", given.update)
        runpy.run_path("setup.py")
        return given

    pytest.importorskip("setuptools")
    return read


def test_colcon_installs_every_node_and_pip_only_the_command(setup_arguments):
    def scripts(command):
        return [
            each.split()[0] for each in setup_arguments(command)["entry_points"]["console_scripts"]
        ]

    assert scripts("install") == ["ros-ppo", *NODES]
    assert scripts("bdist_wheel") == ["ros-ppo"]


def test_a_plain_install_brings_neither_ros_nor_torch(setup_arguments):
    required = setup_arguments("install")["install_requires"]
    assert [each for each in required if each.startswith(("ros-", "cv", "opencv", "torch"))] == []


def test_every_shipped_file_is_installed(setup_arguments):
    installed = {name for _, names in setup_arguments("install")["data_files"] for name in names}
    present = {
        str(path.relative_to(ROOT))
        for folder in ("config", "examples", "launch", "worlds")
        for path in (ROOT / folder).rglob("*.*")
        if "__pycache__" not in path.parts
    }
    assert present <= installed


def test_the_manifest_agrees_with_setup_and_names_every_ros_import(setup_arguments):
    assert MANIFEST.findtext("version") == setup_arguments("install")["version"]
    imported = {
        line.split()[1].split(".")[0]
        for path in (ROOT / "ros_ppo").rglob("*.py")
        for line in path.read_text().splitlines()
        if line.lstrip().startswith(("import ", "from "))
    }
    ros = {each for each in imported if each.endswith(("_msgs", "_srvs", "_interfaces"))}
    assert "sensor_msgs" in ros
    assert ros <= {each.text for each in MANIFEST.iter("exec_depend")}


def test_shipped_files_are_found_in_an_installation(tmp_path):
    site, share = tmp_path / "lib/python3/site-packages", tmp_path / "share/ros_ppo"
    copytree(ROOT / "ros_ppo", site / "ros_ppo")
    copytree(ROOT / "config", share / "config")
    (share / "package.xml").touch()
    code = "from ros_ppo.resources import shipped; print(shipped('config/demo.yaml'))"
    found = subprocess.check_output([sys.executable, "-c", code], cwd=site, text=True)
    assert Path(found.strip()) == share / "config/demo.yaml"


def test_a_file_that_is_not_shipped_is_named():
    with pytest.raises(RosPpoError, match="config/absent.yaml"):
        shipped("config/absent.yaml")


def test_every_requirement_has_a_lowest_version(setup_arguments):
    """Without one, pip keeps whatever old version a ROS installation has."""
    arguments = setup_arguments("install")
    required = arguments["install_requires"] + arguments["extras_require"]["learner"]
    assert [each for each in required if ">=" not in each] == []
    (gymnasium,) = [Requirement(each) for each in required if each.startswith("gymnasium")]
    assert "1.0.0" not in gymnasium.specifier  # It has no AutoresetMode.
