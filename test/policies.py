"""Policies with known actions, which take no training."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def linear_policy(path, observation, weights, bias):
    """Write an ONNX file whose action is `observation @ weights + bias`, and return its path."""
    weights, bias = np.array(weights, np.float32), np.array(bias, np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gemm", [observation, "weights", "bias"], ["action"])],
        "linear",
        [helper.make_tensor_value_info(observation, TensorProto.FLOAT, ["batch", len(weights)])],
        [helper.make_tensor_value_info("action", TensorProto.FLOAT, ["batch", len(bias)])],
        [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(bias, "bias")],
    )
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path
