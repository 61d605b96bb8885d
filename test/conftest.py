import os

import pytest

# On a busy machine, torch's threads spend their time waiting for each other.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture
def graph(tmp_path):
    """Real nodes over real DDS, on this host alone."""
    pytest.importorskip("rclpy")
    from benchmarks.rig import Graph

    graph = Graph(tmp_path)
    yield graph
    graph.close()
