"""Beside version 0.1.0, on that version's configs, with one worker."""

import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks import networks
from benchmarks.measure import RFREPORT, Bench, Command, Cost, build, configs, output, seconds
from benchmarks.peers import rfa_seconds
from benchmarks.rows import Row, costlier, faster

_PATIENCE = 15  # seconds, for work on which version 0.1.0 can take minutes


@cache
def its_configs(bench: Bench) -> Path:
    """A copy, in the folder `released`."""
    folder = output(bench.release, "-c", "import rfreport.configs; print(*rfreport.configs.__path__)")
    return Path(shutil.copytree(folder, "released", ignore=shutil.ignore_patterns("__*")))


def its_ratio(bench: Bench, work: Command, baseline: Command) -> str:
    """What one piece of work costs against another in version 0.1.0."""
    cost = bench.cost_within(_PATIENCE, _in_release(bench, work))
    if cost is None:
        return f"Stopped after {_PATIENCE} s"
    base = bench.cost(*_in_release(bench, baseline), repeats=1)
    return f"{seconds(cost.seconds)}, {costlier(cost.seconds, base.seconds).text}"


def _in_release(bench: Bench, arguments: Command) -> Command:
    """It gets output folders of its own."""
    words = (str(word).replace("-reports", "-release-reports") for word in arguments)
    return bench.release.with_name("rfreport"), *words


def _in_both(bench: Bench, arguments: Command, repeats: int) -> list[Cost]:
    return bench.costs((RFREPORT, *arguments), _in_release(bench, arguments), repeats=repeats)


def reports(bench: Bench) -> Iterator[Row]:
    folder = its_configs(bench)
    ours, then = _in_both(bench, build(folder, "csv,html,pdf"), repeats=2)
    work = f"CSV, HTML and PDF of {len([*folder.glob('*.yaml')])} networks"
    yield Row(work, ours, f"Version 0.1.0: {then}", faster(ours.seconds, then.seconds, 1.5), for_users=True)


def variants(bench: Bench) -> Iterator[Row]:
    its_configs(bench)
    many = configs("many", map(networks.variant, range(1000)))
    ours, then = _in_both(bench, build(many, "csv"), repeats=1)
    ratio = costlier(ours.seconds, then.seconds, 1.25)
    yield Row("1,000 ResNet-50 configs to CSV", ours, f"Version 0.1.0: {then}", ratio, for_users=True)
    peer = rfa_seconds(bench)
    yield Row("1,000 configs, time", ours, f"rfa-toolbox: {seconds(peer)} each", faster(ours.seconds, 1000 * peer, 20))
    few = bench.cost(RFREPORT, *build(configs("few", map(networks.variant, range(100))), "csv"), repeats=1)
    yield Row("1,000 configs, memory", ours, f"100 configs: {few}", costlier(ours.megabytes, few.megabytes, 1.5))
    swept = bench.cost(RFREPORT, *build(configs("sweep", [networks.sweep(1000)]), "csv"))
    baseline = f"Version 0.1.0, as 1,000 configs: {then}"
    yield Row("The same 1,000 as one `sweep`", swept, baseline, faster(swept.seconds, then.seconds, 5), for_users=True)


def block_sweep(bench: Bench) -> Iterator[Row]:
    """No two variants have the same expansion of their blocks."""
    its_configs(bench)
    then = bench.cost(*_in_release(bench, build(configs("scaled", networks.scaled_variants()), "csv")), repeats=1)
    swept = bench.cost(RFREPORT, *build(configs("scaled_sweep", [networks.scaled_sweep()]), "csv"))
    baseline = f"Version 0.1.0, as 1,000 configs: {then}"
    yield Row("A `sweep` of 1,000 widths and depths", swept, baseline, faster(swept.seconds, then.seconds, 5))


def small_configs(bench: Bench) -> Iterator[Row]:
    """What each table costs in pandas, whatever its length, weighs most here."""
    ours, then = _in_both(bench, build(configs("small", map(networks.small, range(1000))), "csv"), repeats=2)
    yield Row(
        "1,000 configs of three layers to CSV", ours, f"Version 0.1.0: {then}", costlier(ours.seconds, then.seconds)
    )


def folder_diff(bench: Bench) -> Iterator[Row]:
    its_configs(bench)
    texts = [*map(networks.variant, range(500))]
    old, new = (
        configs("old", texts),
        configs("new", [texts[0] + "  layer3.2.conv2: {dilation: 2, pad: 2}\n", *texts[1:]]),
    )
    diff = ("diff", old, new)
    ours, built = bench.costs((RFREPORT, *diff), (RFREPORT, *build(old, "csv")), repeats=1)
    work, ratio = "`diff` of two folders of 500 configs, one edited", costlier(ours.seconds, built.seconds, 2)
    row = Row(work, ours, f"A CSV build of one folder: {built}", ratio)
    yield row._replace(for_users=True)
    yield row._replace(work="The same `diff`", release=its_ratio(bench, diff, build(old, "csv")))


GROUPS = (reports, variants, block_sweep, small_configs, folder_diff)
