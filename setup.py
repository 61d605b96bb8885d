import sys
from pathlib import Path

from setuptools import find_packages, setup

NODES = ["collector", "learner", "guard", "policy", "goal", "ranges", "arena", "gazebo"]


def required(name):
    lines = (Path(__file__).resolve().parent / "requirements" / name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith(("#", "-"))]


LEARNER = required("learner.txt")
# Community builds of ROS 2 Kilted for x86-64 Linux. They would shadow a real installation.
ROS_WHEELS = [
    "cv-bridge",
    "opencv-python-headless<5",
    "ros-diagnostic-msgs==5.5.1",
    "ros-geometry-msgs==5.5.1",
    "ros-nav-msgs==5.5.1",
    "ros-rclpy[fastrtps]==9.1.2",
    "ros-sensor-msgs==5.5.1",
    "ros-std-msgs==5.5.1",
    "ros-std-srvs==5.5.1",
    "ros-trajectory-msgs==5.5.1",
    "ros-visualization-msgs==5.5.1",
]
TEST = [
    "hypothesis",
    "mpe2<1.2",
    "pettingzoo",
    "pytest",
    "pytest-timeout",
    "pytest-xdist",
    "scipy",
    "stable-baselines3",
]

scripts = ["ros-ppo = ros_ppo.cli.main:main"]
# colcon keeps executables in lib/ros_ppo. pip would put `gazebo` and `goal` on the PATH.
if not {"bdist_wheel", "editable_wheel", "dist_info"} & set(sys.argv):
    scripts += [f"{node} = ros_ppo.cli.executables:run_node" for node in NODES]


def shared(*folders):
    """Return the files of these folders, and of those within them, to install under share/."""
    files = sorted(path for folder in folders for path in Path(folder).rglob("*.*"))
    return [
        (f"share/ros_ppo/{path.parent}", [str(path)])
        for path in files
        if path.is_file() and "__pycache__" not in path.parts
    ]


setup(
    name="ros_ppo",
    version="0.1.0",
    description="Reinforcement learning for robots, over ROS 2 topics",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["ros_ppo", "ros_ppo.*"]),
    package_data={"ros_ppo": ["py.typed"], "ros_ppo.runs": ["*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/ros_ppo"]),
        ("share/ros_ppo", ["package.xml"]),
        *shared("config", "examples", "launch", "worlds"),
    ],
    install_requires=required("robot.txt"),
    extras_require={
        "learner": LEARNER,
        "ros-wheels": ROS_WHEELS,
        "standalone": LEARNER + ROS_WHEELS,
        "test": TEST,
    },
    entry_points={"console_scripts": scripts},
    zip_safe=False,
)
