"""Small networks and readings of a diff that several tests share."""


def conv(name, kernel=3, **keys):
    return {"name": name, "type": "conv", "kernel": kernel, "pad": kernel // 2, **keys}


def residual(names="abcde"):
    a, b, c, d, e = names
    return [
        conv(a, channels=8),
        conv(b),
        conv(c, 5),
        {"name": d, "type": "add", "from": [c, a]},
        {"name": e, "type": "maxpool", "kernel": 2},
    ]


def causes(result):
    return [(cause["kind"], cause["layer"]) for cause in result["causes"]]


def pair(move):
    return move["before"], move["after"]


def detector(levels):
    """A YOLO-like network with a head at each of `levels`, whose modules are numbered in order, as Ultralytics does.

    Level n has a jump of 2^n. The heads are flattened and joined into one output.
    """
    layers = []

    def module(*parts):
        number = len({layer["name"].split(".")[1] for layer in layers})
        layers.extend(part | {"name": f"model.{number}.{part['name']}"} for part in parts)
        return layers[-1]["name"]

    def block(level):
        return module(conv("cv1.conv", 1, channels=2 << level), conv("cv2.conv", channels=2 << level))

    maps = {}
    for level in range(1, 6):
        module(conv("conv", stride=2, channels=2 << level))
        maps[level] = block(level)
    for level in range(4, min(levels) - 1, -1):
        up = module({"name": "up", "type": "upsample", "scale": 2})
        module({"name": "cat", "type": "concat", "from": [up, maps[level]]})
        maps[level] = block(level)
    for level in range(min(levels) + 1, max(levels) + 1):
        down = module(conv("conv", stride=2, channels=1 << level))
        module({"name": "cat", "type": "concat", "from": [down, maps[level]]})
        maps[level] = block(level)
    heads = []
    for index, level in enumerate(levels):
        for branch, channels in (("box", 4), ("cls", 7)):
            heads += [
                conv(f"{branch}.{index}.0", channels=8, **{"from": maps[level]}),
                conv(f"{branch}.{index}.1", 1, channels=channels),
                {"name": f"{branch}.{index}.flat", "type": "flatten"},
            ]
    module(*heads)
    flat = [layer["name"] for layer in layers if layer["type"] == "flatten"]
    return [*layers, {"name": "output0", "type": "concat", "from": flat}]
