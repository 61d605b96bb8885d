"""Real nodes as processes, in a ROS domain of their own. The tests use this too."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from unittest import mock

import rclpy
import yaml
from rclpy.signals import SignalHandlerOptions

from ros_ppo.isolation import release_domain, simulation_environment
from ros_ppo.nodes.runtime import Executor
from ros_ppo.resources import shipped


class Process(subprocess.Popen):
    def __init__(self, command, log, environment):
        self._log = log
        with log.open("w") as file:
            super().__init__(command, env=environment, stdout=file, stderr=subprocess.STDOUT)

    @property
    def output(self):
        return self._log.read_text()


class Graph:
    """Starts nodes, and has a `node` of its own that spins in a thread."""

    def __init__(self, folder, *, large_images=False):
        self.folder, self.processes = Path(folder), []
        self.environment = simulation_environment()
        if large_images:  # Without its UDP transport, which would reach beyond this host.
            text = shipped("config/fastdds_large_images.xml").read_text()
            in_use = "<transport_id>large_udp</transport_id>\n      </userTransports>"
            assert in_use in text
            (path := self.folder / "dds.xml").write_text(text.replace(in_use, "</userTransports>"))
            self.environment["FASTDDS_DEFAULT_PROFILES_FILE"] = str(path)
        self.context = rclpy.Context()
        with mock.patch.dict(os.environ, self.environment, clear=True):
            no_handlers = SignalHandlerOptions.NO
            rclpy.init(args=[], context=self.context, signal_handler_options=no_handlers)
            self.node = rclpy.create_node("rig", context=self.context)
        self._executor = Executor(context=self.context)
        self._executor.add_node(self.node)
        self._spinning = True
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def start(self, name, parameters=None, *ros_args, prefix=()):
        path = self.folder / f"{len(self.processes)}-{name}.yaml"
        values = json.loads(json.dumps(parameters or {}, default=str))  # Plain types, for YAML.
        path.write_text(yaml.safe_dump({"/**": {"ros__parameters": {"seed": 0, **values}}}))
        return self.run(name, "--ros-args", "--params-file", path, *ros_args, prefix=prefix)

    def run(self, *arguments, prefix=()):
        """Start `ros-ppo` with any arguments."""
        command = [*prefix, sys.executable, "-m", "ros_ppo", *map(str, arguments)]
        log = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        self.processes.append(Process(command, log, self.environment))
        return self.processes[-1]

    def wait_until(self, predicate, timeout=90, interval=0.01):
        deadline = time.monotonic() + timeout
        while not (result := predicate()):
            if time.monotonic() > deadline:
                logs = "\n".join(f"--- {p.args[3:4]}\n{p.output[-2000:]}" for p in self.processes)
                raise TimeoutError(f"still waiting after {timeout} s\n{logs}")
            time.sleep(interval)
        return result

    def call(self, service_type, name, request=None):
        client = self.node.create_client(service_type, name)
        self.wait_until(client.service_is_ready)
        reply = client.call_async(request or service_type.Request())
        self.wait_until(reply.done)
        return reply.result()

    def close(self):
        for process in self.processes:
            process.terminate()
            process.send_signal(signal.SIGCONT)
        for process in self.processes:
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self._spinning = False
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self.context.try_shutdown()
        release_domain(self.environment)

    def _spin(self):
        while self._spinning:
            self._executor.spin_once(timeout_sec=0.02)


def metrics(run_dir):
    path = Path(run_dir, "metrics.jsonl")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]
