"""Print each ratio beside its target, as a Markdown table."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks import networks
from benchmarks.measure import RFREPORT, SCRIPTS, Cost, printed, process, seconds

SHIPPED = Path(__file__).parent.parent.absolute() / "configs"
TARGET_MODULES = {
    "ResNet-50": "torchvision:resnet50",
    "ConvNeXt-T": "torchvision:convnext_tiny",
    "Swin-T": "torchvision:swin_t",
}
# From light to heavy: torchinfo's time follows the MACs, and rfreport's the number of layers.
OTHER_MODULES = {
    "MobileNetV3-L": "torchvision:mobilenet_v3_large",
    "DenseNet-121": "torchvision:densenet121",
    "HRNet-W18": "timm:hrnet_w18",
    "ViT-B/16": "timm:vit_base_patch16_224",
}


class Row(NamedTuple):
    work: str
    ours: object
    baseline: str
    ratio: float
    at_least: float | None = None  # times as fast
    at_most: float | None = None  # times the cost
    as_speed: bool = False  # for a row with no target

    def __str__(self) -> str:
        holds = self.ratio >= (self.at_least or 0) and self.ratio <= (self.at_most or self.ratio)
        meaning = "as fast" if self.at_least or self.as_speed else "the cost"
        target = (
            f"{self.at_least}x or more" if self.at_least else f"{self.at_most:.3g}x or less" if self.at_most else ""
        )
        cells = (
            self.work,
            self.ours,
            self.baseline,
            f"{self.ratio:.3g}x {meaning}",
            target + " (missed)" * (not holds),
        )
        return f"| {' | '.join(map(str, cells))} |"


def configs(folder: str, texts: list[str]) -> Path:
    Path(folder).mkdir(exist_ok=True)
    for index, text in enumerate(texts):
        Path(folder, f"net{index}.yaml").write_text(text)
    return Path(folder)


def build(path: Path, *options: object, repeats: int = 2) -> Cost:
    shutil.rmtree("reports", ignore_errors=True)
    return process(RFREPORT, "build", path, "--force", *options, repeats=repeats)


@cache
def build_one(text: str, forms: str = "csv,html,pdf") -> Cost:
    return build(configs("one", [text]), "--format", forms)


@cache
def rfa_in_process() -> float:
    return printed(arguments.peers, SCRIPTS / "peer.py", "rfa")


@cache
def resnet_onnx() -> str:
    process(arguments.peers, SCRIPTS / "peer.py", "export", "resnet50.onnx", repeats=1)
    return "resnet50.onnx"


def show() -> Iterator[Row]:
    ours, peer = (
        process(RFREPORT, "show", "resnet50", repeats=5),
        process(arguments.peers, SCRIPTS / "peer.py", "rfa-once"),
    )
    bare = process(sys.executable, "-c", "import pandas, yaml", repeats=5)
    yield Row("`show resnet50`", ours, f"rfa-toolbox: {peer}", peer.seconds / ours.seconds, at_least=8)
    yield Row("Its memory", ours, "rfa-toolbox", ours.megabytes / peer.megabytes, at_most=1 / 6)
    yield Row("Its time", ours, f"`import pandas, yaml`: {bare}", ours.seconds / bare.seconds, at_most=2)


def in_process() -> Iterator[Row]:
    onnx_tool = printed(arguments.peers, SCRIPTS / "peer.py", "onnx-tool", resnet_onnx())
    for kind, model, name, peer, target in (
        ("YAML", "resnet50", "rfa-toolbox", rfa_in_process(), 40),
        ("ONNX file", resnet_onnx(), "onnx-tool", onnx_tool, 5),
    ):
        ours = printed(sys.executable, SCRIPTS / "in_process.py", model)
        yield Row(
            f"`analyze().layers`, ResNet-50's {kind}", seconds(ours), f"{name}: {seconds(peer)}", peer / ours, target
        )


def modules() -> Iterator[Row]:
    @cache
    def timed(tool: str, model: str, size: int) -> float:
        return printed(arguments.peers, SCRIPTS / "module.py", tool, model, size)

    def row(name: str, model: str, size: int, peer: str, target: float | None) -> Row:
        ours, theirs = timed("rfreport", model, size), timed(peer.lower(), model, size)
        work = f"`analyze().layers`, {name}'s module at {size}"
        return Row(work, seconds(ours), f"{peer}: {seconds(theirs)}", theirs / ours, target, as_speed=True)

    for name, model in TARGET_MODULES.items():
        yield row(name, model, 224, "torchinfo", 2)
        yield row(name, model, 1024, "torchinfo", 20)
    resnet = TARGET_MODULES["ResNet-50"]
    yield row("ResNet-50", resnet, 224, "TorchLens", 20)
    for name, model in OTHER_MODULES.items():
        yield row(name, model, 224, "torchinfo", None)
    small, large = (
        process(arguments.peers, SCRIPTS / "module.py", "rfreport", resnet, it, repeats=1) for it in (224, 4096)
    )
    yield Row(
        "Memory, ResNet-50's module at 4096", large, f"At 224: {small}", large.megabytes / small.megabytes, at_most=1.05
    )


def pdf() -> Iterator[Row]:
    ours = build_one(networks.deep(600), "csv,pdf")
    plain = process(sys.executable, SCRIPTS / "plain_pdf.py", "reports/net0/layers.csv", repeats=2)
    yield Row("PDF of 600 convolutions", ours, f"A plain table of 600 rows: {plain}", plain.seconds / ours.seconds, 3)


def batch() -> Iterator[Row]:
    folder = Path(shutil.copytree(SHIPPED, "shipped"))
    alone, two = build(folder, "--jobs", 1), build(folder, "--jobs", 2)
    yield Row("All shipped networks, two workers", two, f"One worker: {alone}", alone.seconds / two.seconds, 1.6)
    idle, bare = (
        process(RFREPORT, "build", folder, repeats=5),
        process(sys.executable, "-c", "import pandas", repeats=5),
    )
    yield Row("`build`, nothing changed", idle, f"`import pandas`: {bare}", idle.seconds / bare.seconds, at_most=0.5)
    with (folder / "resnet50.yaml").open("a") as file:
        file.write("# edited\n")
    edited = process(RFREPORT, "build", folder, repeats=1)
    yield Row("`build`, ResNet-50 changed", edited, "All shipped networks", edited.seconds / two.seconds)


def variants() -> Iterator[Row]:
    few, many = (configs(f"variants{count}", [*map(networks.variant, range(count))]) for count in (100, 1000))
    small, large, peer = build(few, "--format", "csv"), build(many, "--format", "csv", repeats=1), rfa_in_process()
    yield Row(
        "1,000 variants at 3 sizes to CSV", large, f"rfa-toolbox: {seconds(peer)} each", peer * 1000 / large.seconds, 20
    )
    yield Row("Their memory", large, f"100 variants: {small}", large.megabytes / small.megabytes, at_most=1.5)
    swept = build(configs("sweep", [networks.sweep(1000)]), "--format", "csv")
    yield Row("The same 1,000 as one `sweep`", swept, "As 1,000 configs", large.seconds / swept.seconds, 5)


def scaling() -> Iterator[Row]:
    small = networks.deep(53)
    for form in ("csv", "html", "pdf"):
        few, many = (
            build(configs(f"copies{count}", [small] * count), "--format", form, repeats=1) for count in (4, 40)
        )
        for what, base, grown in (
            ("layers", build_one(networks.deep(200), form), build_one(networks.deep(2000), form)),
            ("networks", few, many),
            ("input's side", build_one(small, form), build_one(networks.deep(53, 2240), form)),
        ):
            worst = max(grown.seconds / base.seconds, grown.megabytes / base.megabytes)
            yield Row(f"Ten times the {what}, {form.upper()}", grown, str(base), worst, at_most=12)


def large() -> Iterator[Row]:
    base = build_one(networks.deep(53))
    for name, text in networks.LARGE.items():
        ours = build_one(text)
        yield Row(name, ours, f"ResNet-50 at 224: {base}", ours.seconds / base.seconds, at_most=15)


def weights() -> Iterator[Row]:
    process(sys.executable, SCRIPTS / "heavy_onnx.py", "heavy.onnx", repeats=1)
    size, ours = Path("heavy.onnx").stat().st_size / 2**20, process(RFREPORT, "show", "heavy.onnx")
    yield Row("Memory, ONNX with weights inside", ours, f"The file: {size:,.0f} MB", ours.megabytes / size, at_most=1.5)


def commands() -> Iterator[Row]:
    bare = process(sys.executable, "-c", "import pandas, yaml", repeats=5)
    yield Row(
        "`--help`", cost := process(RFREPORT, "--help"), f"`import pandas, yaml`: {bare}", cost.seconds / bare.seconds
    )
    for count in (53, 2000):
        texts = [networks.deep(count), "extends: net0\noverride: {layer2.0.conv2: {kernel: 5, pad: 2}}"]
        old, new = sorted(configs("pair", texts).iterdir())
        for words in (("diff", old, new), ("check", old), ("sizes", old), ("locate", old, "layer4.2.add", "3,3")):
            cost = process(RFREPORT, *words)
            yield Row(f"`{words[0]}`, {count:,} convolutions", cost, "The same import", cost.seconds / bare.seconds)
    cost = process(RFREPORT, "import", resnet_onnx(), "-o", "imported.yaml", "--force")
    yield Row("`import`, ResNet-50's ONNX file", cost, "The same import", cost.seconds / bare.seconds)


GROUPS: dict[str, Callable[[], Iterator[Row]]] = {
    group.__name__: group
    for group in (show, in_process, modules, pdf, batch, variants, scaling, large, weights, commands)
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--peers", required=True, type=os.path.abspath, help="the Python of the peers' environment")
parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; default: all")
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    print("| Work | rfreport | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    for chosen in arguments.groups or GROUPS:
        for row in GROUPS[chosen]():
            print(row, flush=True)
