"""Beside other tools."""

import sys
from collections.abc import Iterator
from functools import cache

from benchmarks import networks
from benchmarks.measure import RFREPORT, SCRIPTS, Bench, build, configs, output, seconds, timed_inside
from benchmarks.rows import Row, costlier, faster

BARE_IMPORT = (sys.executable, "-c", "import pandas, yaml")
_RESNET = "torchvision:resnet50"
_TARGET_MODULES = {"ResNet-50": _RESNET, "ConvNeXt-T": "torchvision:convnext_tiny", "Swin-T": "torchvision:swin_t"}
# From light to heavy: torchinfo's time follows the MACs, and rfreport's the number of layers.
_OTHER_MODULES = {
    "MobileNetV3-L": "torchvision:mobilenet_v3_large",
    "DenseNet-121": "torchvision:densenet121",
    "HRNet-W18": "timm:hrnet_w18",
    "ViT-B/16": "timm:vit_base_patch16_224",
}
_MODULES_FOR_USERS = {("ResNet-50", 224), ("ResNet-50", 1024), ("Swin-T", 224), ("MobileNetV3-L", 224)}


def rfa_seconds(bench: Bench) -> float:
    return timed_inside(bench.peers, SCRIPTS / "peer.py", "rfa")


@cache
def resnet_onnx(bench: Bench) -> str:
    output(bench.peers, SCRIPTS / "peer.py", "export", "resnet50.onnx")
    return "resnet50.onnx"


def show(bench: Bench) -> Iterator[Row]:
    ours, bare = bench.costs((RFREPORT, "show", "resnet50"), BARE_IMPORT, repeats=5)
    peer = bench.cost(bench.peers, SCRIPTS / "peer.py", "rfa-once", repeats=2)
    yield Row("`show resnet50`", ours, f"rfa-toolbox: {peer}", faster(ours.seconds, peer.seconds, 8), for_users=True)
    yield Row("`show resnet50`, memory", ours, f"rfa-toolbox: {peer}", costlier(ours.megabytes, peer.megabytes, 1 / 6))
    yield Row(
        "`show resnet50`, time", ours, f"`import pandas, yaml`: {bare}", costlier(ours.seconds, bare.seconds, 1.5)
    )


def in_process(bench: Bench) -> Iterator[Row]:
    onnx_tool = timed_inside(bench.peers, SCRIPTS / "peer.py", "onnx-tool", resnet_onnx(bench))
    for kind, model, name, peer, target in (
        ("config", "resnet50", "rfa-toolbox", rfa_seconds(bench), 40),
        ("ONNX file", resnet_onnx(bench), "onnx-tool", onnx_tool, 5),
    ):
        ours = timed_inside(sys.executable, SCRIPTS / "in_process.py", model)
        work = f"`analyze().layers`, ResNet-50's {kind}"
        yield Row(work, seconds(ours), f"{name}: {seconds(peer)}", faster(ours, peer, target), for_users=True)


def modules(bench: Bench) -> Iterator[Row]:
    script = (bench.peers, SCRIPTS / "module.py")

    def row(name: str, model: str, size: int, peer: str, target: float | None) -> Row:
        ours, theirs = map(float, output(*script, model, size, "rfreport", peer.lower()).split()[-2:])
        work = f"`analyze().layers`, {name}'s module at {size}"
        for_users = peer == "torchinfo" and (name, size) in _MODULES_FOR_USERS
        return Row(work, seconds(ours), f"{peer}: {seconds(theirs)}", faster(ours, theirs, target), for_users)

    for name, model in _TARGET_MODULES.items():
        yield row(name, model, 224, "torchinfo", 2)
        yield row(name, model, 1024, "torchinfo", 20)
    yield row("ResNet-50", _RESNET, 224, "TorchLens", 20)
    for name, model in _OTHER_MODULES.items():
        yield row(name, model, 224, "torchinfo", None)
    small, large = bench.costs(*((*script, _RESNET, size, "rfreport") for size in (224, 4096)), repeats=1)
    ratio = costlier(large.megabytes, small.megabytes, 1.05)
    yield Row("Memory, ResNet-50's module at 4096", large, f"At 224: {small}", ratio)


def pdf(bench: Bench) -> Iterator[Row]:
    folder = configs("deep", [networks.deep(600)])
    plain_table = (sys.executable, SCRIPTS / "plain_pdf.py", "deep-reports/net0/layers.csv")
    ours, plain = bench.costs((RFREPORT, *build(folder, "csv,pdf")), plain_table, repeats=2)
    ratio = faster(ours.seconds, plain.seconds, 3)
    yield Row("PDF of 600 convolutions", ours, f"A plain table of 600 rows: {plain}", ratio, for_users=True)


GROUPS = (show, in_process, modules, pdf)
