"""Seconds that one tool takes on a PyTorch module, run in the peers' environment: module.py TOOL MODEL SIZE."""

import sys
import timeit

import torch
from caches import empty_caches


def made(source: str) -> torch.nn.Module:
    library, _, name = source.partition(":")
    if library == "timm":
        import timm

        return timm.create_model(name).eval()
    import torchvision

    return torchvision.models.get_model(name).eval()


def with_rfreport(module: torch.nn.Module, size: int) -> object:
    import rfreport

    return rfreport.analyze(module, size).layers


def with_torchinfo(module: torch.nn.Module, size: int) -> object:
    import torchinfo

    return torchinfo.summary(module, (1, 3, size, size), device="cpu", verbose=0)


def with_torchlens(module: torch.nn.Module, size: int) -> object:
    import torchlens

    return torchlens.trace(module, torch.zeros(1, 3, size, size)).receptive_fields()


tool = {"rfreport": with_rfreport, "torchinfo": with_torchinfo, "torchlens": with_torchlens}[sys.argv[1]]
model, length = made(sys.argv[2]), int(sys.argv[3])
tool(torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU()), 8)  # so that no run pays for imports
print(min(timeit.repeat(lambda: tool(model, length), empty_caches, number=1, repeat=3)))
