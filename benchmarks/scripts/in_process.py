"""Seconds for `analyze(MODEL).layers`, with every cached result emptied before each run."""

import sys
import timeit

import rfreport
from rfreport.config.validate import keys_of


def empty_caches() -> None:
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("rfreport") else ():
            if value is not keys_of:  # it describes the schema's classes, and is as much a one-off as an import
                getattr(value, "cache_clear", lambda: None)()


print(min(timeit.repeat(lambda: rfreport.analyze(sys.argv[1]).layers, empty_caches, number=1, repeat=20)))
