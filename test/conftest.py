import pytest


@pytest.fixture
def graph(tmp_path):
    """Real nodes over real DDS, on this host alone."""
    pytest.importorskip("rclpy")
    from benchmarks.rig import Graph

    graph = Graph(tmp_path)
    yield graph
    graph.close()
