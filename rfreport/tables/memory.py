"""Memory in words, for the report and for `sizes`."""

from rfreport.geometry.memory import inference_memory, training_memory
from rfreport.geometry.trace import Trace
from rfreport.tables.advice import Line
from rfreport.text import in_bytes

COUNTED = "activations only, not weights, gradients, workspaces or the optimiser"


def memory_lines(trace: Trace) -> list[Line]:
    inference, training = trace.cached(inference_memory), trace.cached(training_memory)
    alive, kept = f"unknown: {inference.why_unknown}", f"unknown: {training.why_unknown}"
    if inference.total is not None:
        alive = f"{in_bytes(inference.total)}, with the peak at {inference.peak}"
    if training.total is not None:
        kept = f"{in_bytes(training.total)}, kept for the backward pass"
    return [("inference", alive), ("training", kept)]
