"""Everyday commands, each beside the imports that it cannot do without."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import networks
from benchmarks.measure import RFREPORT, Bench, build, configs
from benchmarks.peers import BARE_IMPORT, resnet_onnx
from benchmarks.rows import Row, costlier, faster

_SHIPPED = Path(__file__).parent.parent.absolute() / "configs"


def rebuilds(bench: Bench) -> Iterator[Row]:
    folder = Path(shutil.copytree(_SHIPPED, "shipped"))
    alone, two = bench.costs(*((RFREPORT, *build(folder, "csv,html,pdf", jobs)) for jobs in (1, 2)), repeats=2)
    if not bench.by_cpu:
        ratio = faster(two.seconds, alone.seconds, 1.6)
        yield Row("All shipped networks, two workers", two, f"One worker: {alone}", ratio)
    again = (RFREPORT, "build", folder, "--output", "shipped-reports")
    idle, bare = bench.costs(again, (sys.executable, "-c", "import pandas"), repeats=5)
    ratio = costlier(idle.seconds, bare.seconds, 0.5)
    yield Row("`build`, nothing changed", idle, f"`import pandas`: {bare}", ratio, for_users=True)
    with (folder / "resnet50.yaml").open("a") as file:
        file.write("# edited\n")
    edited = bench.cost(*again, repeats=1)
    yield Row(
        "`build`, ResNet-50 changed", edited, f"All shipped networks: {two}", costlier(edited.seconds, two.seconds)
    )


def commands(bench: Bench) -> Iterator[Row]:
    bare = bench.cost(*BARE_IMPORT, repeats=5)

    def row(work: str, *arguments: object) -> Row:
        cost = bench.cost(RFREPORT, *arguments, repeats=2)
        return Row(work, cost, f"`import pandas, yaml`: {bare}", costlier(cost.seconds, bare.seconds))

    yield row("`--help`", "--help")
    for count in (53, 2000):
        texts = [networks.deep(count), "extends: net0\noverride: {layer2.0.conv2: {kernel: 5, pad: 2}}"]
        old, new = sorted(configs("pair", texts).iterdir())
        for name, *arguments in (
            ("diff", old, new),
            ("compare", old, new),
            ("check", old),
            ("sizes", old),
            ("locate", old, "layer4.2.add", "3,3"),
        ):
            yield row(f"`{name}`, {count:,} convolutions", name, *arguments)
        yield row(f"`sizes --max-memory`, {count:,} convolutions", "sizes", old, "--max-memory", "24G")
    yield row("`import`, ResNet-50's ONNX file", "import", resnet_onnx(bench), "-o", "imported.yaml", "--force")


def python_models(bench: Bench) -> Iterator[Row]:
    """Each model that is named as code gets a process of its own."""
    bare = bench.cost(bench.peers, "-c", "import torch", repeats=2)
    Path("model.py").write_text(networks.MODULE)
    for work, texts in (
        ("A Python model", [networks.from_module("{depth: 4}")]),
        ("20 Python models", [networks.from_module(f"{{depth: {depth}}}") for depth in range(1, 21)]),
        ("A `sweep` of 20 Python models", [networks.module_sweep(20)]),
    ):
        command = bench.peers.with_name("rfreport"), *build(configs("coded", texts), "csv"), "--trust-code"
        cost = bench.cost(*command, repeats=2)
        yield Row(f"{work} to CSV", cost, f"`import torch`: {bare}", costlier(cost.seconds, bare.seconds))


GROUPS = (rebuilds, commands, python_models)
