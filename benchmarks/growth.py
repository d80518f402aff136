"""How the cost grows with the work."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import networks
from benchmarks.measure import RFREPORT, SCRIPTS, Bench, Command, build, configs, output
from benchmarks.release import its_configs, its_ratio
from benchmarks.rows import Row, costlier


def _tenfold(bench: Bench, what: str, form: str, count: int, small: list[str], large: list[str]) -> Row:
    """The worse of the growths in time and in memory."""
    commands = [(RFREPORT, *arguments) for arguments in _builds(form, small, large)]
    base, grown = bench.costs(*commands, repeats=1 if form == "pdf" else 2)
    worst = max(grown.seconds / base.seconds, grown.megabytes / base.megabytes)
    return Row(f"Ten times the {what}, {form.upper()}", grown, f"At {count:,}: {base}", costlier(worst, 1, 12))


def _builds(form: str, small: list[str], large: list[str]) -> tuple[Command, Command]:
    return build(configs("onefold", small), form), build(configs("tenfold", large), form)


def scaling(bench: Bench) -> Iterator[Row]:
    usual = [networks.deep(53)]
    for form in ("csv", "html", "pdf"):
        yield _tenfold(bench, "layers", form, 200, [networks.deep(200)], [networks.deep(2000)])
        yield _tenfold(bench, "networks", form, 3, usual * 3, usual * 30)
        yield _tenfold(bench, "input's side", form, 224, usual, [networks.deep(53, 2240)])


def breadth(bench: Bench) -> Iterator[Row]:
    for what, forms, network, count in (
        ("outputs", ("csv", "html"), networks.with_outputs, 80),
        ("overrides", ("csv",), networks.with_overrides, 800),
        ("sizes", ("csv", "html", "pdf"), networks.with_sizes, 6),
        ("parallel dilations", ("csv", "html"), networks.with_dilations, 3),
    ):
        small, large = [network(count)], [network(10 * count)]
        for form in forms:
            baseline, work = _builds(form, small, large)
            then = its_ratio(bench, work, baseline)
            yield _tenfold(bench, what, form, count, small, large)._replace(release=then)


def dilations(bench: Bench) -> Iterator[Row]:
    """Each stage multiplies the number of pixels that a unit reads, and they form no regular pattern."""
    dilated = configs("dilated", [networks.with_dilations(8)])
    resnet = configs("resnet", [(its_configs(bench) / "resnet50.yaml").read_text()])
    for name, work, baseline in (
        (
            "`locate`",
            ("locate", dilated / "net0.yaml", "join4", "2,2"),
            ("locate", resnet / "net0.yaml", "layer4", "2,2"),
        ),
        ("HTML", build(dilated, "html"), build(resnet, "html")),
    ):
        ours, base = bench.costs((RFREPORT, *work), (RFREPORT, *baseline))
        ratio, then = costlier(ours.seconds, base.seconds, 3), its_ratio(bench, work, baseline)
        yield Row(f"{name}, four stages of 8 parallel dilations", ours, f"ResNet-50: {base}", ratio, release=then)


def large(bench: Bench) -> Iterator[Row]:
    base = bench.cost(RFREPORT, *build(configs("usual", [networks.deep(53)]), "csv,html,pdf"), repeats=2)
    for name, text in networks.LARGE.items():
        ours = bench.cost(RFREPORT, *build(configs("large", [text]), "csv,html,pdf"), repeats=1)
        yield Row(f"{name}, all formats", ours, f"ResNet-50 at 224: {base}", costlier(ours.seconds, base.seconds, 15))


def weights(bench: Bench) -> Iterator[Row]:
    file = Path("heavy.onnx")
    output(sys.executable, SCRIPTS / "heavy_onnx.py", file)
    size, ours = file.stat().st_size / 2**20, bench.cost(RFREPORT, "show", file)
    file.unlink()
    ratio = costlier(ours.megabytes, size, 1.5)
    yield Row("Memory of `show`, ONNX with weights inside", ours, f"The file: {size:,.0f} MB", ratio, for_users=True)


GROUPS = (scaling, breadth, dilations, large, weights)
