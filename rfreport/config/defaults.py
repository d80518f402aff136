"""What a layer's keys are when they are left out. Lowering fills them in, and to a diff, spelling one out is no edit.

A key that is not here has no default, or one that depends on the layer's input, as `channels` does.
"""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from rfreport.config.layers import LINEAR, NORMS, SCHEMAS, Keys
from rfreport.config.validate import keys_of
from rfreport.config.values import Extent, Flags, Groups, Halo, Offset, Padding

# For every type that takes the key.
_OF_ANY_TYPE: dict[str, Any] = {
    "dilation": Extent(1),
    "pad": Padding(0),
    "pad_mode": "zeros",
    "groups": Groups(1),
    "norm": "none",
    "activation": "none",
    "inplace": False,
    "per_channel": False,
    "separable": False,
    "multiplier": 1,
    "per_position": False,
    "broadcast": True,
    "batch_statistics": False,
    "align_corners": False,
    "recompute_scale": False,
    "antialias": False,
    "within_channel": False,
    "over": "channels",
    "centered": False,
    "drop_shift": False,
    "cross": False,
    "direction": "forward",
}
_OF_ATTENTION = {"shift": Offset(0), "halo": Halo(0), "causal": Flags(False)}
_MODES = {"upsample": "nearest", "pad": "zeros", "globalpool": "avg", "adaptivepool": "avg"}
_SLOPES = {"caffe": "per_channel", "tensorflow": "per_value"}


def with_defaults(keys: Keys, kind: str, framework: str | None) -> Keys:
    declared = keys.declared()
    return replace(keys, **defaults(kind, declared, framework) | declared)


def defaults(kind: str, declared: Mapping[str, Any], framework: str | None) -> dict[str, Any]:
    """The value that each key would have if it alone were left out. Some depend on the other keys."""
    taken = keys_of(SCHEMAS[kind])
    found = {key: value for key, value in _OF_ANY_TYPE.items() if key in taken}
    if kind in _MODES:
        found["mode"] = _MODES[kind]
    if kind in LINEAR:
        found["bias"] = declared.get("norm", "none") == "none"
    if kind in NORMS:
        found.pop("groups", None)
        found |= {"affine": is_affine(kind, framework, own_layer=True), "scale": True, "bias": True}
    match kind:
        case "conv" | "window" | "deformconv" | "unfold" | "spectrogram":
            found["stride"] = Extent(1)
        case "fold":
            found |= {"stride": Extent(1), "output_pad": Offset(0)}
        case "unpool":
            found |= {"stride": declared.get("kernel"), "output_pad": Offset(0)}
        case "attention":
            found |= _OF_ATTENTION
        case "cumulative":
            found["axis"] = "w"
        case "recurrent":
            found |= {"axis": "w", "cell": "lstm", "num_layers": 1, "bias": True}
        case "deconv":
            found["stride"] = Extent(1)
            # In TensorFlow, even a 0 changes how the size is worked out.
            if framework != "tensorflow" and getattr(declared.get("pad"), "rule", None) != "same":
                found["output_pad"] = Offset(0)
        case "maxpool" | "avgpool" if framework == "caffe":
            found |= {"stride": Extent(1), "ceil": True}
        case "maxpool" | "avgpool":
            found |= {"stride": declared.get("kernel"), "ceil": False}
        case "upsample":
            found |= _sampling(declared, framework)
        case "crop" if framework == "caffe" and "like" in declared:
            found["offset"] = Offset(0)
        case "lrn":
            found["kernel"] = Extent(5)
        case "scale":
            found["bias"] = False
        case "prelu":
            found["slopes"] = usual_slopes(framework)
    return found


def is_affine(norm: str, framework: str | None, own_layer: bool) -> bool:
    """PyTorch's instance norm learns nothing unless asked; as a layer, Caffe's batch norm leaves that to a Scale."""
    if norm == "instancenorm":
        return framework == "tensorflow"
    return not (own_layer and norm == "batchnorm" and framework == "caffe")


def usual_slopes(framework: str | None) -> str:
    return _SLOPES.get(framework or "", "one")


def _sampling(declared: Mapping[str, Any], framework: str | None) -> dict[str, str]:
    interpolates = declared.get("mode", "nearest") != "nearest"
    coordinates = "half_pixel" if interpolates or framework == "tensorflow" else "asymmetric"
    from_corner = declared.get("coordinates", coordinates) == "asymmetric" and not declared.get("align_corners")
    return {
        "coordinates": coordinates,
        "rounding": "floor" if from_corner else "half_up",
        "arithmetic": framework if framework in ("pytorch", "tensorflow") else "exact",
    }
