"""Seconds that each tool takes on a PyTorch module, run in the peers' environment: module.py MODEL SIZE TOOL..."""

import sys
import timeit
from functools import partial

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


TOOLS = {"rfreport": with_rfreport, "torchinfo": with_torchinfo, "torchlens": with_torchlens}
model, length = made(sys.argv[1]), int(sys.argv[2])
for tool in map(TOOLS.__getitem__, sys.argv[3:]):
    tool(torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU()), 8)  # so that no run pays for imports
    runs: list[float] = []
    while len(runs) < 2 or (len(runs) < 7 and sum(runs) < 1):
        runs.append(timeit.timeit(partial(tool, model, length), empty_caches, number=1))
    print(min(runs))
