"""Sizes that were written as numbers, but are those of another layer."""

from collections.abc import Iterator

from rfreport.config.layers import MERGES
from rfreport.readers.onnx.rows import sides_of, step_of
from rfreport.readers.onnx.values import Row, SizeOf

RESIZERS = ("upsample", "crop", "pad")


def find_likes(rows: list[Row], baked: bool) -> None:
    """Give `like` to each resizing, crop or pad that is bound to the size of a branch that it is merged with."""
    for merge in rows if baked else ():
        for row in merge.sources if merge.kind in MERGES else ():
            # Code that pads one branch to match another leaves plain numbers in a file of fixed size.
            if row.kind == "pad" and row.sized and any(before != after for before, after in sides_of(row)):
                row.bound = row.bound or "padding"
    if not any(row.bound and row.kind in RESIZERS for row in rows):
        return
    origins: dict[Row, Row] = {}  # the row that last changed each row's size
    for row in rows:
        origins[row] = origins[next(_same_size(row))] if _keeps_size(row) else row
    for merge in rows:
        if merge.kind in MERGES:
            branches = {origins[source]: source for source in _same_size(merge)}
            for row in branches:
                partners = [it for origin, it in branches.items() if origin is not row and origin.like is not row]
                if row.bound and not row.like and row.kind in RESIZERS and row.positions > 1:
                    _tie(row, partners)
    for row in rows:
        if row.kind == "upsample" and row.bound and not row.like and row.size == rows[0].size and "size" in row.keys:
            # Likely, but not certain: this serves an override, and the row stays bound.
            row.like = rows[0]
            del row.keys["size"]


def _same_size(row: Row) -> Iterator[Row]:
    return (source for source in row.sources if source.size == row.size)


def _keeps_size(row: Row) -> bool:
    if not row.sources or row.kind in (*RESIZERS, "unknown", "reshape", "adaptivepool") or "stride" in row.keys:
        return False
    return any(_same_size(row))


def _tie(row: Row, partners: list[Row]) -> None:
    like = next((it for it in partners if not _reads(it, row)), None)
    if like is None or "scale" in row.keys:
        return
    if row.kind == "upsample":
        row.like, row.bound = like, ""
        del row.keys["size"]
        return
    source, sides = row.sources[0], sides_of(row)
    keys = {key: value for key, value in row.keys.items() if key != "amount"}
    step = step_of(row.kind, keys | {"like": "like"}, (source.shape, like.shape))
    if step.edges != step_of(row.kind, row.keys, (source.shape,)).edges:
        return

    def holds(size_of: SizeOf) -> bool:
        # Code differs in where it puts an odd sample, and with no margin at all nothing shows that it centres.
        changes = [new - old for old, new in zip(size_of(source), size_of(like))]
        return all(change % 2 == 0 and (any(pair) or not change) for change, pair in zip(changes, sides))

    row.like, row.keys, row.holds = like, keys, holds


def _reads(row: Row, earlier: Row) -> bool:
    pending, seen = [row], {row}
    while pending:
        current = pending.pop()
        if current is earlier:
            return True
        needed = {it for it in (*current.sources, current.like) if it and it not in seen}
        seen |= needed
        pending += [it for it in needed if it.index >= earlier.index or it.like]
    return False
