"""Seeded random networks, as config mappings."""

SIDES = {1: (40, 130), 2: (22, 44), 3: (12, 18)}


def random_config(rng, dims=None, stages=None, kinds=None):
    """Any graph that the stages below can make. At its one size, it may or may not fit."""
    dims = dims or rng.choice([1, 1, 2, 2, 2, 3])
    builder = _Builder(rng, dims)
    last = builder.add("conv", "input", kernel=rng.choice([1, 3]), pad="same")
    for _ in range(stages or rng.randint(2, 5)):
        last = rng.choice(kinds or STAGES)(builder, last)
    size = "x".join(str(rng.randint(*SIDES[dims])) for _ in range(dims))
    return {"input": {"dims": dims, "channels": 1, "sizes": [size]}, "layers": builder.layers}


class _Builder:
    def __init__(self, rng, dims):
        self.rng, self.dims, self.layers = rng, dims, []

    def add(self, kind, source, **keys):
        name = f"{kind}{len(self.layers)}"
        self.layers.append({"name": name, "type": kind, "from": source, **keys})
        return name

    def each(self, *choices):
        return [self.rng.choice(choices) for _ in range(self.dims)]

    def pairs(self, most):
        return [[self.rng.randint(0, most), self.rng.randint(0, most)] for _ in range(self.dims)]

    def conv(self, source, **keys):
        return self.add("conv", source, channels=1, **keys)


def _conv(build, last):
    pad = build.rng.choice(["same", "valid", "causal", build.each(0, 1, 2), build.pairs(2)])
    return build.conv(
        last, kernel=build.each(1, 2, 3, 4, 5), stride=build.each(1, 1, 2, 3), dilation=build.each(1, 1, 2, 3), pad=pad
    )


def _pool(build, last):
    rng, kernel = build.rng, build.rng.choice([2, 3])
    keys = {"kernel": kernel, "stride": build.each(1, 2, 2, 3), "pad": rng.choice([0, 1]), "ceil": rng.random() < 0.5}
    return build.add(rng.choice(["maxpool", "avgpool"]), last, **keys)


def _subsample(build, last):
    return build.add("subsample", last, stride=build.each(1, 2, 2, 3))


def _deconv(build, last):
    stride = build.rng.choice([1, 2, 2, 3])
    keys = {"kernel": build.each(1, 2, 3, 4), "dilation": build.each(1, 1, 2), "pad": build.each(0, 1)}
    return build.add("deconv", last, stride=stride, output_pad=build.each(0, stride - 1), **keys)


def _upsample(build, last):
    rng = build.rng
    target = rng.choice([{"scale": 2}, {"scale": build.each(1, 2, 3)}, {"scale": 0.5}, {"size": build.each(9, 16, 23)}])
    mode = rng.choice([{"mode": "nearest"}, {"mode": "linear"}, {"mode": "linear", "align_corners": True}])
    return build.add("upsample", last, **target, **mode)


def _pad(build, last):
    mode = build.rng.choice(["zeros", "reflect", "replicate", "circular"])
    return build.conv(build.add("pad", last, amount=build.pairs(2), mode=mode), kernel=3)


def _crop(build, last):
    return build.add("crop", last, amount=build.pairs(2))


def _adaptive(build, last):
    return build.add("adaptivepool", last, size=build.each(3, 5, 7))


def _residual(build, last):
    stride = build.rng.choice([1, 2])
    main = build.conv(last, kernel=build.each(2, 3, 5), stride=stride, pad="same")
    main = build.conv(main, kernel=3, dilation=build.each(1, 2), pad="same")
    return build.add("add", [main, build.conv(last, kernel=1, stride=stride)])


def _branches(build, last):
    branches = [build.conv(last, kernel=build.each(1, 1, 3, 7), dilation=build.each(1, 2), pad="same") for _ in "abc"]
    return build.conv(build.add("concat", branches), kernel=1)


def _gate(build, last):
    return build.add("mul", [last, build.conv(build.add("globalpool", last), kernel=1)])


def _hourglass(build, last):
    rng = build.rng
    low = build.conv(build.add("maxpool", last, kernel=2), kernel=3, pad=rng.choice([0, 1]))
    way = rng.choice(["deconv", "scale", "like"])
    if way == "like":
        up = build.add("upsample", low, like=last, mode=rng.choice(["nearest", "linear"]))
    elif way == "scale":
        up = build.add("upsample", low, scale=2, mode=rng.choice(["nearest", "linear"]))
    else:
        up = build.add("deconv", low, **rng.choice([{"kernel": 2}, {"kernel": 4, "pad": 1}]), stride=2)
    skip = build.add("crop", last, like=up) if rng.random() < 0.8 else last
    return build.conv(build.add("concat", [skip, up]), kernel=3, pad=1)


def _in_windows(build, last, multiple, attend):
    """As Swin has it: pad to whole windows, attend, crop back, and add."""
    attended = attend(build.add("pad", last, multiple=multiple))
    return build.add("add", [last, build.add("crop", attended, like=last, offset=0)])


def _windows(build, last):
    rng, window, dilation = build.rng, build.each(1, 2, 3, 4, 6), build.each(1, 1, 2, 3)
    keys = {"window": window, "dilation": dilation, "shift": [rng.randrange(size) for size in window]}
    keys |= rng.choice(
        [{}, {}, {"halo": build.pairs(2)}, {"causal": build.each(True, False)}, {"behind": 1, "halo": 1}]
    )
    multiple = [size * apart for size, apart in zip(window, dilation)]
    return _in_windows(build, last, multiple, lambda padded: build.add("attention", padded, **keys))


def _band(build, last):
    return build.add("attention", last, behind=build.each(0, 2, 5), ahead=build.each(0, 1), dilation=build.each(1, 2))


def _frames(build, last):
    keys = {"kernel": build.each(2, 3, 4), "stride": build.each(1, 2), "pad": build.each(0, 1), "channels": 1}
    framed = build.add(build.rng.choice(["unfold", "spectrogram"]), last, **keys)
    return build.add("fold", framed, **keys) if build.rng.random() < 0.5 else framed


def _unpool(build, last):
    return build.add("unpool", build.add("maxpool", last, kernel=2), kernel=2)


def _roll(build, last):
    return build.add("roll", last, shift=build.each(-3, 0, 1, 2))


def _other_keys(build, last):
    """Keys on a coarser grid than the queries, or on a finer one."""

    def attend(padded):
        pooled = build.add("avgpool", padded, kernel=2)
        keys = {"window": build.each(2, 4), "shift": 0, "halo": build.each(0, 1)}
        if build.rng.random() < 0.5:
            return build.add("attention", [padded, pooled, pooled], **keys)
        return build.add("upsample", build.add("attention", [pooled, padded], **keys), scale=2)

    return _in_windows(build, last, 8, attend)


def _grid(build, last):
    grid = build.each(2, 3, 5)
    return _in_windows(build, last, grid, lambda padded: build.add("attention", padded, grid=grid))


def _perhaps_added(build, last, branch):
    return build.add("add", [last, branch]) if build.rng.random() < 0.5 else branch


def _sequence(build, last):
    rng = build.rng
    keys = {
        "axis": rng.choice("dhw"[-build.dims :]),
        "direction": rng.choice(["forward", "forward", "backward", "both"]),
    }
    if rng.random() < 0.5:
        return _perhaps_added(build, last, build.add("cumulative", last, **keys))
    return _perhaps_added(build, last, build.conv(build.add("recurrent", last, channels=1, **keys), kernel=1))


def _open_attention(build, last):
    """Rows, columns, folded patches, all of the past, and chunks with all that came before."""
    rng, others = build.rng, [1] * (build.dims - 1)
    if rng.random() < 0.25:
        chunks = {"window": [*others, 3], "halo": [*[0] * len(others), ["all", 0]]}
        return _in_windows(build, last, chunks["window"], lambda padded: build.add("attention", padded, **chunks))
    kinds = [{"dilation": build.each(2, 3)}, {"causal": True}, {"ahead": 1, "dilation": 2}, {"behind": 2}]
    if others:
        kinds += [{"window": ["all", *others]}, {"window": [*others, "all"]}]
    return _perhaps_added(build, last, build.add("attention", last, **rng.choice(kinds)))


def _strip(build, last):
    if build.dims == 1:
        return last
    size = ["keep"] * build.dims
    size[build.rng.randrange(build.dims)] = 1
    return build.add("mul", [last, build.conv(build.add("adaptivepool", last, size=size), kernel=3, pad=1)])


def _uncertain(build, last):
    kind = build.rng.choice(["deformconv", "warp", "opaque"])
    return build.add(kind, last, **({"kernel": 3, "stride": 2} if kind == "deformconv" else {}))


_RESAMPLING = [_subsample, _upsample, _adaptive]
STAGES = [_conv, _conv, _pool, _deconv, *_RESAMPLING, _pad, _crop, _residual, _branches, _gate, _hourglass]
_PLAIN = [_conv, _pool, _deconv, _residual]
TILED_STAGES = [*_PLAIN, _windows, _windows, _windows, _band, _frames, _unpool]
LOCAL_STAGES = [*TILED_STAGES, _roll, _other_keys, _other_keys]
CONTEXT_STAGES = [*LOCAL_STAGES, _grid, *[_sequence, _open_attention] * 2, _strip, _uncertain]
