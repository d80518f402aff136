"""A long sweep, shared among workers."""

from functools import lru_cache, partial
from pathlib import Path

from rfreport.analysis import variants_of
from rfreport.build.discover import Source
from rfreport.build.pool import workers
from rfreport.readers.design import Design, load
from rfreport.variants import Numbered, Variants

_BATCH = 25
_FEWEST_VARIANTS = 200  # for each worker, which has to start and read the config


def share_out(design: Design, source: Source, most_workers: int) -> None:
    """Where it pays. A Python model stays in this process, which has imported PyTorch."""
    variants = variants_of(design)
    if variants is None or design.config.is_made_by_python or not isinstance(design.config.baseline, Path | None):
        return
    count, places = min(most_workers, len(variants) // _FEWEST_VARIANTS), range(len(variants))
    if count > 1:
        with workers(count) as runner:
            batches = runner(partial(_evaluate, source, places[start : start + _BATCH]) for start in places[::_BATCH])
            variants.take(result for batch in batches for result in batch)


def _evaluate(source: Source, places: range) -> list[Numbered]:
    return list(map(_variants_in(source).evaluate, places))


@lru_cache(maxsize=1)
def _variants_in(source: Source) -> Variants:
    variants = variants_of(load(source))
    assert variants is not None
    return variants
