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
