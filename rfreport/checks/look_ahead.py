"""What a fix would do to a network's look-ahead."""

from rfreport.geometry.streaming import field_reach
from rfreport.geometry.trace import Trace
from rfreport.network.graph import AXIS_NAMES
from rfreport.text import plural


def leaning_axes(trace: Trace) -> list[int]:
    """The axes on which some layer pads more before than after, as a causal one does."""
    axes = set()
    for layer in trace.network.layers:
        window = layer.op.window
        for axis in range(trace.network.dims):
            before, after = layer.op.added_padding(axis)
            if window and window.kind != "deconv" and window.padding != "same":
                before, after = window.padding[axis]
            if before > after >= 0:
                axes.add(axis)
    return sorted(axes)


def time_axes(trace: Trace) -> list[int]:
    """Where the config names none, the padding may show one."""
    named = trace.network.time_axis
    return trace.cached(leaning_axes) if named is None else [named]


def added_look_ahead(trace: Trace, tried: Trace, cause: str = "That") -> str:
    """A sentence to append to a hint, if some head of `tried` reads further ahead; else empty."""
    for axis in time_axes(trace):
        for head in tried.heads:
            name = head.node.name
            old, new = _look_ahead(trace, name, axis), _look_ahead(tried, name, axis)
            if not new or (old is not None and new <= old):
                continue
            subject = f"the look-ahead of {name}"
            if trace.network.time_axis is None:
                subject += f" along the {AXIS_NAMES[trace.network.dims][axis]}"
            if old is None:
                return f" {cause} makes {subject} {_duration(trace, new)}."
            if old == 0:
                return f" {cause} breaks causality: {subject} becomes {_duration(trace, new)}."
            return f" {cause} lengthens {subject} from {_duration(trace, old)} to {_duration(trace, new)}."
    return ""


def _look_ahead(trace: Trace, layer: str, axis: int) -> int | None:
    """By the field alone, so that a global norm or an LSTM does not hide what the windows do."""
    reach = field_reach(trace, layer, axis)
    return reach.ahead if reach else None


def _duration(trace: Trace, samples: int) -> str:
    counted, rate = plural(samples, "sample"), trace.network.sample_rate
    return f"{counted} ({round(1000 * samples / rate, 3):,.10g} ms)" if rate else counted
