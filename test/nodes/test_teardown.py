import sys
import time

from ros_ppo.cli import processes
from ros_ppo.deployment import NodePlan
from ros_ppo.settings import load_settings

HANGING = """
import threading, sys
from ros_ppo.nodes import runtime

class Hanging(runtime.BaseNode):
    def tick(self):
        self.done = True
        threading.Thread(target=threading.Event().wait).start()
        return 0.0

runtime._TEARDOWN_SECONDS = 1
sys.exit(runtime.run(lambda: Hanging("policy"), []))
"""


def test_a_node_that_hangs_after_its_work_is_ended_and_the_job_succeeds(graph, monkeypatch):
    monkeypatch.setattr(processes, "node_command", lambda *_: [sys.executable, "-c", HANGING])
    began = time.monotonic()

    def watch():
        assert time.monotonic() - began < 120

    processes.run_nodes(
        [NodePlan("policy", "/", load_settings(None, {}), False)], graph.environment, watch
    )
