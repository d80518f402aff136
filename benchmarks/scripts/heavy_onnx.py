"""Write an ONNX file with 1 GB of weights inside it."""

import sys

import onnx
from onnx import TensorProto, helper

WIDTH, DEPTH = 1024, 28
weights = bytes(WIDTH * WIDTH * 9 * 4)
nodes = [helper.make_node("Conv", [f"x{n}", f"conv{n}.weight"], [f"x{n + 1}"], pads=[1] * 4) for n in range(DEPTH)]
ends = [[helper.make_tensor_value_info(f"x{n}", TensorProto.FLOAT, [1, WIDTH, 64, 64])] for n in (0, DEPTH)]
model = helper.make_model(helper.make_graph(nodes, "heavy", *ends))
for n in range(DEPTH):
    model.graph.initializer.add(
        name=f"conv{n}.weight", data_type=TensorProto.FLOAT, dims=[WIDTH, WIDTH, 3, 3], raw_data=weights
    )
onnx.save(model, sys.argv[1])
