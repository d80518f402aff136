"""Small ONNX files, and what ONNX's reference runtime says of them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import rfreport


class Net:
    """`net.Relu(x)` appends a node and gives its output's name. Arrays and lists among the inputs are stored."""

    def __init__(self, *shape, opset=19, producer=""):
        self.nodes, self.stored, self.inputs = [], [], []
        self.opset, self.producer = opset, producer
        self.random = np.random.default_rng(0)
        self.x = self.input("x", *shape)

    def input(self, name, *shape):
        self.inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def store(self, values, name=None):
        values = np.asarray(values)
        name = name or f"stored{len(self.stored)}"
        self.stored.append(numpy_helper.from_array(values.astype("f") if values.dtype == float else values, name))
        return name

    def weight(self, *shape, name=None):
        return self.store(self.random.uniform(0.5, 1, shape) / np.prod(shape[1:]), name)

    def conv(self, x, name, read=4, written=4, kernel=(3, 3), **attributes):
        weights = self.weight(written, read, *kernel, name=f"{name}.weight")
        return self.Conv(x, weights, kernel_shape=kernel, **attributes)

    def __getattr__(self, op):
        def add(*inputs, name=None, outputs=1, **attributes):
            names = [f"{op}{len(self.nodes)}_{order}" for order in range(outputs)]
            inputs = [it if isinstance(it, str) else self.store(it) for it in inputs]
            self.nodes.append(helper.make_node(op, inputs, names, name, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def model(self, *outputs):
        ends = [helper.make_empty_tensor_value_info(name) for name in outputs or self.nodes[-1].output[:1]]
        graph = helper.make_graph(self.nodes, "net", self.inputs, ends, self.stored)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], producer_name=self.producer
        )

    def save(self, folder, *outputs):
        onnx.save(self.model(*outputs), folder / "net.onnx")
        return folder / "net.onnx"

    def analyze(self, folder, size=None):
        return rfreport.analyze(self.save(folder), size)

    def run(self, x):
        return ReferenceEvaluator(self.model()).run(None, {"x": x.astype("f")})[0]

    def reads(self, shape, spatial, tolerance=0):
        """The output's shape, and for each axis of the input which of its indices change which outputs."""
        x = self.random.uniform(0.5, 1, shape)
        plain, changed = self.run(x), []
        for place in spatial:
            marked = [np.where(np.indices(shape)[place] == index, x * 50, x) for index in range(shape[place])]
            changed.append(np.stack([~np.isclose(self.run(it), plain, tolerance, 0) for it in marked]))
        return plain.shape, changed


def rows(analysis):
    return analysis.layers.set_index("layer")


def kinds(analysis):
    return list(analysis.layers["type"])
