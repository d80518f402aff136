"""The peers' side, run in their own environment: peer.py JOB [FILE]."""

import collections
import collections.abc
import sys
import timeit
from collections.abc import Callable


def rfa_toolbox() -> Callable[[], object]:
    collections.Sequence = collections.abc.Sequence  # it predates Python 3.10
    import torchvision
    from rfa_toolbox import create_graph_from_pytorch_model, input_resolution_range

    model = torchvision.models.resnet50()
    return lambda: input_resolution_range(create_graph_from_pytorch_model(model))


def onnx_tool(path: str) -> Callable[[], object]:
    from onnx_tool import Model

    def profile() -> None:
        graph = Model(path).graph
        graph.shape_infer()
        graph.profile()

    return profile


def export(path: str) -> None:
    import torch
    import torchvision

    torch.onnx.export(torchvision.models.resnet50().eval(), (torch.zeros(1, 3, 224, 224),), path, dynamo=False)


match sys.argv[1:]:
    case ["rfa-once"]:
        rfa_toolbox()()
    case ["rfa"]:
        print(min(timeit.repeat(rfa_toolbox(), number=1, repeat=4)))
    case ["onnx-tool", file]:
        print(min(timeit.repeat(onnx_tool(file), number=1, repeat=6)))
    case ["export", file]:
        export(file)
