"""Networks that are hard to lay out, as configs."""

from rfreport.analysis import Study
from rfreport.readers.design import load
from rfreport.writers.documents import Style, report_document

EIGHT_SIZES = [97, 128, 160, 224, 299, "480x640", "720x1280", "1080x1920"]


def study(source):
    return Study(load(source))


def saved_report(source, folder):
    """The address of its HTML."""
    (path := folder / "report.html").write_bytes(report_document(study(source), "html", Style()))
    return path.as_uri()


def conv(name, kernel=3, **keys):
    return {"name": name, "type": "conv", "kernel": kernel, "pad": kernel // 2, "channels": 16, **keys}


def network(layers, sizes=(64,), **keys):
    return {"input": {"channels": 3, "sizes": list(sizes), **keys.pop("input", {})}, "layers": layers, **keys}


def named(name):
    """Strides, a shortcut, a fault to find and two outputs, so that the names reach every section."""
    layers = [
        conv(name(0), 7, stride=2),
        {"name": name(1), "type": "maxpool", "kernel": 3, "stride": 2},
        *(conv(name(index), dilation=2, pad=2) for index in range(2, 12)),
        {"name": name(12), "type": "add", "from": [name(11), name(2)]},
        {"name": name(13), "type": "deconv", "kernel": 3, "stride": 2},
        conv(name(14), 5, stride=2, **{"from": name(12)}),
    ]
    return network(layers, (224, "480x640"), title=name(99), description=name(98))


def residual(blocks, sizes=(224,)):
    """Three layers to a block, in three stages."""
    body = [
        conv("a", norm="batchnorm", activation="relu"),
        conv("b"),
        {"name": "add", "type": "add", "from": ["b", "input"]},
    ]
    layers = []
    for stage in range(3):
        layers += [conv(f"down{stage}", stride=2), {"name": f"stage{stage}", "block": "unit", "repeat": blocks // 3}]
    return network(layers, sizes, blocks={"unit": {"layers": body}})


HARD = {
    "long names": named(lambda index: f"{'WideModule_' * 7}{index:03}"),
    "chinese names": named(lambda index: f"{'卷积层' * (1 + index % 9 * 3)}{index}"),
    "eight sizes": residual(6, EIGHT_SIZES) | {"description": "A description that runs on. " * 12},
    "volume": network(
        [
            {
                "name": "stem",
                "type": "conv",
                "kernel": [3, 7, 5],
                "stride": [1, 2, 3],
                "pad": [1, 3, [1, 2]],
                "channels": 512,
            },
            {"name": "pool", "type": "maxpool", "kernel": [1, 3, 2], "stride": [2, 2, 1]},
            conv("wide", 3, dilation=[1, 2, 4], pad="same", channels=4096, norm="instancenorm", activation="relu"),
            {"name": "up", "type": "upsample", "size": [200, 333, 517], "mode": "linear"},
            conv("last"),
        ],
        ["160x1024x1536", "129x1000x1100"],
        input={"spacing": [2, 0.5, 0.5]},
    ),
    "signal": network(
        [conv(f"c{index}", 2, dilation=8**index, pad="causal") for index in range(7)],
        [1_000_000, 48_000],
        input={"dims": 1, "sample_rate": 48_000},
    ),
    "many outputs": network(
        [conv(f"trunk{index}", stride=2) for index in range(5)]
        + [conv(f"head{index}", **{"from": f"trunk{index}"}) for index in range(5)],
        [128, 224, "96x160"],
    ),
    "nothing fits": network([conv("first", 11, pad=0), conv("second")], [8]),
    "no local field": network(
        [{"name": "flat", "type": "flatten"}, {"name": "fc", "type": "dense", "channels": 10}], [28]
    ),
    "unknown layer": network(
        [conv("known"), {"name": "odd", "type": "window", "kernel": 3, "stride": 2}, conv("after")], framework="caffe"
    ),
    "no channels": {"input": {"sizes": [224]}, "layers": [[11, 4, 0], [3, 2, 0], [5, 1, 2]], "framework": "caffe"},
    "upper bound": network(
        [
            conv("small", 1),
            conv("large", 9, **{"from": "input"}),
            {"name": "both", "type": "concat", "from": ["small", "large"]},
            {"name": "half", "type": "split", "parts": 2},
        ]
    ),
    "gated": network(
        [
            conv("body"),
            {"name": "squeeze", "type": "globalpool"},
            conv("excite", 1),
            {"name": "scaled", "type": "mul", "from": ["body", "excite"]},
            conv("after"),
        ]
    ),
}

# In the first columns, `tall` reads only padding, so its height must not count there.
LOPSIDED = network(
    [
        {"name": "tall", "type": "conv", "kernel": [5, 1], "pad": [2, [3, 0]]},
        {"name": "cut", "type": "crop", "amount": [0, [0, 3]]},
        {"name": "sum", "type": "add", "from": ["cut", "input"]},
    ],
    [12],
)

MARKUP = '</script></style></title><img src=x onerror=alert(1)>"\'{{7*7}}{%x%}<!--]]>\\"; } &amp;'
HOSTILE = named(lambda index: f"{MARKUP}{index}")
