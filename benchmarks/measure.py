"""Whole processes, timed by the clock and weighed by their peak memory."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

RFREPORT = Path(sys.executable).with_name("rfreport")
SCRIPTS = Path(__file__).with_name("scripts")


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{seconds(self.seconds)}, {self.megabytes:,.0f} MB"


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def process(*command: object, repeats: int = 3) -> Cost:
    """The best of a few runs. Memory is that of the largest process."""
    costs = []
    for _ in range(repeats):
        started = time.perf_counter()
        child = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"failed: {' '.join(map(str, command))}")
        costs.append(
            Cost(time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024))
        )
    return min(costs)


def printed(*command: object) -> float:
    """The seconds that a script measures for itself, and prints last."""
    return float(subprocess.run([*map(str, command)], check=True, capture_output=True, text=True).stdout.split()[-1])
