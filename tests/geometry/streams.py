"""One-channel 1-D networks run on numbers, whole and chunk by chunk, by code that shares nothing with rfreport."""

import numpy as np


def sources(spec):
    return spec["from"] if isinstance(spec["from"], list) else [spec["from"]]


def weights(spec):
    return np.random.default_rng(list(spec["name"].encode())).uniform(0.3, 1, spec["kernel"]) / spec["kernel"]


def attend(query, keys):
    scores = np.exp(query * keys)
    return scores @ keys / scores.sum()


def offline(layers, signal):
    """Each layer's output."""
    maps = {"input": signal}
    for spec in layers:
        maps[spec["name"]] = _whole(spec, *(maps[name] for name in sources(spec)))
    return maps


def _whole(spec, x, *others):
    if spec["type"] == "add":
        return x + sum(others)
    if spec["type"] == "upsample":
        return np.repeat(x, spec["scale"])
    if spec["type"] == "recurrent":
        states = [0.0]
        for value in x:
            states.append(np.tanh(value + states[-1] / 2))
        return np.array(states[1:])
    if spec["type"] == "attention":
        return np.array([attend(x[i], x[slice(*_keys(spec, i))]) for i in range(len(x))])
    ((before, after),) = spec["pad"]
    kernel = np.zeros((spec["kernel"] - 1) * spec["dilation"] + 1)
    kernel[:: spec["dilation"]] = weights(spec)
    if spec["type"] == "conv":
        return np.correlate(np.pad(x, (before, after)), kernel)[:: spec["stride"]]
    spaced = np.zeros((len(x) - 1) * spec["stride"] + 1)
    spaced[:: spec["stride"]] = x
    full = np.convolve(spaced, kernel)
    return full[before : len(full) - after]


def _keys(spec, unit):
    if "window" in spec:
        first = unit - unit % spec["window"]
        return first, first + spec["window"]
    return max(unit - spec["behind"], 0), unit + spec["ahead"] + 1


class NotYetError(Exception):
    pass


class Buffer:
    """The end of a stream. What it has dropped reads as NaN."""

    def __init__(self):
        self.kept, self.arrived = [], 0

    def push(self, values):
        self.kept += values
        self.arrived += len(values)

    def trim(self, cache):
        self.kept = self.kept[max(len(self.kept) - cache, 0) :]

    def __getitem__(self, index):
        if index >= self.arrived:
            raise NotYetError
        if index < 0:
            return 0.0
        return self.kept[index - self.arrived] if self.arrived - index <= len(self.kept) else np.nan


def chunked(layers, chunks, caches):
    """For each layer, what it gave after each chunk, keeping only `caches[name]` samples of each source."""
    buffers = {spec["name"]: [Buffer() for _ in sources(spec)] for spec in layers}
    outputs = {spec["name"]: [] for spec in layers}
    given = {spec["name"]: [] for spec in layers}
    for chunk in chunks:
        new = {"input": list(chunk)}
        for spec in layers:
            name = spec["name"]
            for buffer, source in zip(buffers[name], sources(spec)):
                buffer.push(new[source])
            done = len(outputs[name])
            try:
                while True:
                    outputs[name].append(_next_unit(spec, outputs[name], *buffers[name]))
            except NotYetError:
                new[name] = outputs[name][done:]
            given[name].append(new[name])
            for buffer in buffers[name]:
                buffer.trim(caches[name])
    return given


def _next_unit(spec, earlier, x, *others):
    unit = len(earlier)
    if spec["type"] == "add":
        return x[unit] + sum(other[unit] for other in others)
    if spec["type"] == "upsample":
        return x[unit // spec["scale"]]
    if spec["type"] == "recurrent":
        return np.tanh(x[unit] + (earlier[-1] if earlier else 0) / 2)
    if spec["type"] == "attention":
        return attend(x[unit], np.array([x[key] for key in range(*_keys(spec, unit))]))
    before, stride = spec["pad"][0][0], spec["stride"]
    taps = [(weight, tap * spec["dilation"]) for tap, weight in enumerate(weights(spec))]
    if spec["type"] == "conv":
        return sum(weight * x[unit * stride - before + offset] for weight, offset in taps)
    places = [(weight, unit + before - offset) for weight, offset in taps]
    return sum(weight * x[place // stride] for weight, place in places if place % stride == 0)
