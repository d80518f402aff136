"""Whole processes, timed and weighed by their peak memory."""

import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

RFREPORT = Path(sys.executable).with_name("rfreport")
SCRIPTS = Path(__file__).with_name("scripts")
Command = Sequence[object]


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{seconds(self.seconds)}, {self.megabytes:,.0f} MB"


class Bench(NamedTuple):
    """The environments to compare with, and the way to time."""

    peers: Path  # each is the Python of its environment
    release: Path
    by_cpu: bool

    def costs(self, *commands: Command, repeats: int = 3) -> list[Cost]:
        """The best of a few runs of each. They take turns, so that a slow minute costs them alike."""
        rounds = [[self._run(command) for command in commands] for _ in range(repeats)]
        return [min(runs) for runs in zip(*rounds)]

    def cost(self, *command: object, repeats: int = 3) -> Cost:
        return self.costs(command, repeats=repeats)[0]

    def cost_within(self, limit: float, command: Command) -> Cost | None:
        """Of one run; None if it had to be stopped after so many seconds."""
        try:
            return self._run(command, limit)
        except TimeoutError:
            return None

    def _run(self, command: Command, limit: float = 3600) -> Cost:
        words, started = [*map(str, command)], time.perf_counter()
        child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        timer = threading.Timer(limit, child.kill)
        timer.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        finally:
            timer.cancel()
        elapsed = time.perf_counter() - started
        if status:
            raise TimeoutError if elapsed >= limit else SystemExit(f"failed: {' '.join(words)}")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024)  # of the largest process
        return Cost(usage.ru_utime + usage.ru_stime if self.by_cpu else elapsed, megabytes)


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def output(*command: object) -> str:
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True).stdout.strip()


@cache
def timed_inside(*command: object) -> float:
    """The seconds that a script measures for itself, and prints last."""
    return float(output(*command).split()[-1])


def configs(name: str, texts: Iterable[str]) -> Path:
    """A fresh folder of `net0.yaml`, `net1.yaml` and so on, of which no reports are left."""
    folder = Path(name)
    for old in (folder, *Path().glob(f"{name}-*")):
        shutil.rmtree(old, ignore_errors=True)
    folder.mkdir()
    for index, text in enumerate(texts):
        (folder / f"net{index}.yaml").write_text(text)
    return folder


def build(folder: Path, forms: str, jobs: int = 1) -> Command:
    """The arguments of a build that makes everything again, into `FOLDER-reports`."""
    return "build", folder, "--output", f"{folder}-reports", "--force", "--format", forms, "--jobs", jobs
