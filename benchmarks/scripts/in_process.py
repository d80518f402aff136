"""Seconds for `analyze(MODEL).layers`, with every cache of rfreport emptied before each run."""

import sys
import timeit

import rfreport


def empty_caches() -> None:
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("rfreport") else ():
            getattr(value, "cache_clear", lambda: None)()


print(min(timeit.repeat(lambda: rfreport.analyze(sys.argv[1]).layers, empty_caches, number=1, repeat=20)))
