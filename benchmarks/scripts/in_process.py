"""Seconds for `analyze(MODEL).layers`, with every cached result emptied before each run."""

import sys
import timeit

from caches import empty_caches

import rfreport

print(min(timeit.repeat(lambda: rfreport.analyze(sys.argv[1]).layers, empty_caches, number=1, repeat=20)))
