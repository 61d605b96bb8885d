"""Four robots on a lossy network, through a partition and kills; then each node's memory.

Needs root, iproute2 and nftables. It runs in network namespaces of its own, with no way out.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.rig import Graph, metrics
from ros_ppo.resources import shipped
from ros_ppo.settings.files import read_parameters

ROBOTS, KILLS, LOSS_PERCENT, PARTITION_SECONDS = 4, 10, 5, 20
_ACCOUNTS = ("trained", "dropped", "lost", "pending")


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


def build_network():
    """The learner's host is a bridge, with a cable to each robot's."""
    shell("""mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /dev/shm
        ip link set lo up; ip link add lan type bridge mcast_snooping 0
        ip addr add 10.77.0.100/24 dev lan; ip link set lan up; ip route add 224.0.0.0/4 dev lan""")
    for robot in range(ROBOTS):
        shell(f"""ip netns add robot{robot}
            ip link add cable{robot} master lan up type veth peer name wifi netns robot{robot}
            ip -n robot{robot} addr add 10.77.0.{robot + 1}/24 dev wifi
            ip -n robot{robot} link set lo up; ip -n robot{robot} link set wifi up
            ip -n robot{robot} route add 224.0.0.0/4 dev wifi""")
    drop = f"numgen random mod 100 lt {LOSS_PERCENT} counter drop"
    for host, device in [
        ("", "lan"),
        *((f"ip netns exec robot{n}", "wifi") for n in range(ROBOTS)),
    ]:
        # Before reassembly, so that each packet is at risk and not each datagram.
        chain = "type filter hook prerouting priority -450;"
        shell(f"{host} nft 'table ip loss {{ chain c {{ {chain} iifname {device} {drop}; }}; }}'")


def set_cables(state):
    shell("; ".join(f"ip link set cable{robot} {state}" for robot in range(ROBOTS)))


def describe(row):
    counts = ", ".join(f"{row[f'steps_{name}']} {name}" for name in _ACCOUNTS)
    return f"success {row['success_rate']:.0%}; {row['steps_collected']} collected: {counts}"


def run(graph, quiet_steps):
    run_dir, rng = graph.folder / "run", random.Random(0)
    settings = {**read_parameters(shipped("config/demo.yaml")), "run_dir": run_dir}
    settings |= {"total_steps": 10**7, "ppo.learning_rate": 5e-4, "rollout.compress": "always"}
    graph.environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"
    graph.environment["FASTDDS_DEFAULT_PROFILES_FILE"] = str(shipped("config/fastdds_wifi.xml"))

    def start(name, robot):
        if name == "learner":
            return graph.start(name, settings)
        host = ["ip", "netns", "exec", f"robot{robot}"]
        return graph.start(name, settings, "-r", f"__ns:=/robot{robot}", prefix=host)

    def train_for(steps):
        goal = graph.wait_until(lambda: metrics(run_dir))[-1]["step"] + steps
        graph.wait_until(
            lambda: metrics(run_dir)[-1]["step"] >= goal, steps, interval=1 + steps / 1e4
        )
        return metrics(run_dir)[-1]

    places = [(name, robot) for robot in range(ROBOTS) for name in ("arena", "collector")]
    nodes = {place: start(*place) for place in [("learner", 0), *places]}
    print(f"At first: {describe(train_for(3000))}", flush=True)
    set_cables("nomaster")
    time.sleep(PARTITION_SECONDS)
    set_cables("master lan")
    print(f"After the partition: {describe(train_for(3000))}", flush=True)
    for _ in range(KILLS):
        place = rng.choice([("learner", 0)] * 2 + [each for each in nodes if each[0] != "arena"])
        nodes[place].kill()
        nodes[place].wait()
        nodes[place] = start(*place)
        print(f"After killing {place}: {describe(train_for(3000))}", flush=True)

    for _ in range(11):
        row = train_for(quiet_steps // 10)
        sizes = (psutil.Process(node.pid).memory_info().rss / 1e6 for node in nodes.values())
        print(f"{describe(row)}; MB {' '.join(f'{size:.1f}' for size in sizes)}", flush=True)
    rows = metrics(run_dir)
    wrong = sum(r["steps_collected"] != sum(r[f"steps_{n}"] for n in _ACCOUNTS) for r in rows)
    print(f"The MB are of {', '.join(name for name, _ in nodes)}")
    print(f"{row['collectors']} collectors; {wrong} of {len(rows)} updates did not balance")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500_000, help="over which to watch memory")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.inside:
        again = [sys.executable, "-m", "benchmarks.faults", "--inside", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", "--mount", *again])
    build_network()
    with tempfile.TemporaryDirectory() as folder, closing(Graph(Path(folder))) as graph:
        run(graph, args.steps)


if __name__ == "__main__":
    main()
