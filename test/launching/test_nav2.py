"""What `nav2.launch.py` would start. This needs neither Nav2 nor ROS's launch packages."""

import pytest
import yaml

from ros_ppo import RosPpoError
from ros_ppo.launching import jobs
from ros_ppo.launching.nav2 import Nav2Plan
from ros_ppo.resources import shipped

NAVIGATE = str(shipped("config/navigate.yaml"))
NEEDED = {"nav2_planner", "nav2_behaviors", "nav2_bt_navigator", "nav2_lifecycle_manager"}
ALL = NEEDED | {"nav2_amcl", "nav2_map_server", "nav2_smoother", "nav2_waypoint_follower"}
USERS_FILE = """
planner_server: {ros__parameters: {use_sim_time: true}}
bt_navigator: {ros__parameters: {default_server_timeout: 20, wait_for_service_timeout: 9000}}
global_costmap: {global_costmap: {ros__parameters: {robot_radius: 0.2}}}
waypoint_follower: {ros__parameters: {loop_rate: 20}}
route_server: {ros__parameters: {smooth_corners: true}}
controller_server: {ros__parameters: {controller_frequency: 20.0}}
docking_server: {ros__parameters: {controller_frequency: 50.0}}
/**: {ros__parameters: {bond_heartbeat_period: 0.2}}
"""


@pytest.fixture
def plans(tmp_path):
    def plans(text=USERS_FILE, installed=ALL, **arguments):
        (path := tmp_path / "nav2.yaml").write_text(text)
        given = {"params_file": NAVIGATE, "nav2_params_file": str(path), "model": "m.onnx"}
        found = jobs.nav2(given | arguments, installed)
        return {
            each.name if isinstance(each, Nav2Plan) else each.executable: each for each in found
        }

    return plans


def test_we_take_the_controllers_place_and_nothing_of_nav2_commands_the_base(plans):
    nodes = plans()
    servers = ["planner_server", "behavior_server", "bt_navigator", "waypoint_follower"]
    assert list(nodes) == ["policy", "guard", "goal", *servers, "lifecycle_manager_navigation"]
    manager = nodes["lifecycle_manager_navigation"].changes
    assert manager["node_names"] == ["controller_server", *servers] and manager["autostart"]
    assert nodes["goal"].settings.goal.managed and nodes["guard"].settings.goal.source == "nav2"
    assert {nodes[name].remappings["cmd_vel"] for name in servers} == {"cmd_vel_behavior"}


def test_a_map_starts_localisation_and_reaches_the_goal_node(plans):
    nodes = plans(map="office.yaml", autostart="False")
    manager = nodes["lifecycle_manager_localization"].changes
    assert manager["node_names"] == ["map_server", "amcl"] and not manager["autostart"]
    assert nodes["map_server"].changes["yaml_filename"] == "office.yaml"
    assert nodes["goal"].settings.map == "office.yaml"


def test_nav2_gets_our_clock_and_time_for_our_replies(plans):
    nodes = plans()
    assert nodes["planner_server"].changes == {"use_sim_time": False}
    assert plans(use_sim_time="true")["planner_server"].changes == {"use_sim_time": True}
    navigator = nodes["bt_navigator"].changes
    assert navigator["default_server_timeout"] == 5000
    assert navigator["wait_for_service_timeout"] == 9000


def test_the_users_file_follows_the_namespace(plans, tmp_path):
    def written(text):
        planner = plans(text, namespace="lab/a", **{"goal.tf_topic": "tf"})["planner_server"]
        assert (planner.namespace, planner.remappings["/tf_static"]) == ("/lab/a", "tf_static")
        return yaml.safe_load(planner.write_parameters(tmp_path).read_text())

    sections = written(USERS_FILE)
    assert {"lab/a/planner_server", "lab/a/global_costmap", "/**"} <= sections.keys()
    placed = {"lab": {"a": {"planner_server": {"ros__parameters": {"use_sim_time": True}}}}}
    assert written(yaml.safe_dump(placed)) == placed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"params_file": ""}, "give two files"),
        ({"nav2_params_file": ""}, "give two files"),
        ({"model": ""}, "give model:=FILE"),
        ({"nav2_params_file": "absent.yaml"}, "cannot read absent.yaml"),
        ({"nav2_params_file": NAVIGATE}, "not Nav2's parameter file"),
        ({"text": "a: ["}, "cannot read"),
        ({"text": "[]"}, "not Nav2's parameter file"),
        ({"text": USERS_FILE.replace("9000", "soon")}, "wait_for_service_timeout is 'soon'"),
        ({"autostart": "soon"}, "true or false"),
        ({"guard.stop_gap": "0"}, "set guard.stop_gap above 0"),
        ({"guard.enabled": "false"}, "guard.enabled true"),
        ({"team.robots": "[a, b]"}, "one robot"),
        ({"installed": NEEDED, "map": "office.yaml"}, "nav2_map_server was not found"),
    ],
)
def test_bad_input_is_named(plans, arguments, words):
    with pytest.raises(RosPpoError, match=words):
        plans(**arguments)
