"""Print each ratio beside its target, as Markdown tables. The exit status is 1 if a target is missed."""

import argparse
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks import commands, growth, peers, release
from benchmarks.measure import Bench
from benchmarks.rows import tables

GROUPS = {group.__name__: group for module in (peers, release, commands, growth) for group in module.GROUPS}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--peers", required=True, type=Path, help="the Python of the peers' environment")
parser.add_argument("--release", required=True, type=Path, help="the Python of version 0.1.0's environment")
parser.add_argument("--cpu", action="store_true", help="time processes by CPU time, which a busy machine disturbs less")
parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; default: all")
arguments = parser.parse_args()
if unknown := set(arguments.groups) - GROUPS.keys():
    parser.error(f"there is no group {', '.join(unknown)}; choose from {', '.join(GROUPS)}")

bench, rows = Bench(arguments.peers.absolute(), arguments.release.absolute(), arguments.cpu), []
with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
    for name in arguments.groups or GROUPS:
        for row in GROUPS[name](bench):
            print(f"{name}: {row.work}: {row.ratio.text}", file=sys.stderr)
            rows.append(row)
print(tables(rows))
sys.exit(not all(row.ratio.holds for row in rows))
