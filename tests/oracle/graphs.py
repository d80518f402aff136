"""Seeded random networks, as config mappings."""

SIDES = {1: (40, 130), 2: (22, 44), 3: (12, 18)}


def random_config(rng, dims=None, stages=None):
    """Any graph that the stages below can make. At its one size, it may or may not fit."""
    dims = dims or rng.choice([1, 1, 2, 2, 2, 3])
    builder = _Builder(rng, dims)
    last = builder.add("conv", "input", kernel=rng.choice([1, 3]), pad="same")
    for _ in range(stages or rng.randint(2, 5)):
        last = rng.choice(STAGES)(builder, last)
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


STAGES = [_conv, _conv, _pool, _deconv, _upsample, _pad, _crop, _adaptive, _residual, _branches, _gate, _hourglass]
