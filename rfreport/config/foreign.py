"""Arguments of PyTorch's, Keras's and Caffe's layers that are more than another name for one of our keys.

Each is dropped because it changes no figure, or is translated, or is refused with a remedy. Plain synonyms are in
words.py.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, get_args

from rfreport.config.layers import LINEAR, NORMS, SCHEMAS, Activation
from rfreport.config.source import Map
from rfreport.config.validate import canonical, flag, keys_of, shown
from rfreport.config.values import nested
from rfreport.config.words import plain_word
from rfreport.errors import InputError, Position

_ACTIVATIONS = (*get_args(Activation), "activation")
_POOLS = ("maxpool", "avgpool")
_WINDOWS = ("conv", "deconv", *_POOLS)


def _training_words(*weights: str) -> str:
    return " ".join(f"{name}_{role}" for name in weights for role in ("initializer", "regularizer", "constraint"))


_HARMLESS_ANYWHERE = "inplace device dtype trainable autocast data_format activity_regularizer engine"
_HARMLESS = {
    LINEAR: _training_words("kernel", "bias", "depthwise", "pointwise") + " weight_filler bias_filler lora_alpha",
    ("conv", "deconv"): "force_nd_im2col",
    ("dense",): "transpose",
    (*_POOLS, "adaptivepool"): "return_indices count_include_pad divisor_override",
    ("globalpool",): "keepdims",
    NORMS: _training_words("beta", "gamma") + " eps epsilon momentum",
    ("batchnorm",): "moving_mean_initializer moving_variance_initializer moving_average_fraction synchronized "
    "process_group renorm_clipping renorm_momentum",
    ("lrn",): "alpha beta",
    _ACTIVATIONS: "negative_slope alpha beta threshold max_value min_value min_val max_val approximate",
    ("prelu",): _training_words("alpha") + " init filler",
    ("scale",): "filler bias_filler",
    ("activation",): "activation",
    ("dropout",): "noise_shape seed",
    ("pad",): "value",
    ("add",): "coeff",
}
# Python's `None`, as a printed module shows it, leaves these at their defaults.
_MAY_BE_NONE = {
    "stride", "strides", "size", "scale_factor", "align_corners", "recompute_scale_factor", "dim", "output_padding",
    "shared_axes", "lora_rank",
}  # fmt: skip
_PYTORCH_PADS = {
    "zero": None,
    "constant": None,
    "reflection": "reflect",
    "replication": "replicate",
    "circular": "circular",
}


class _UnreadableError(Exception):
    """Its message is the remedy."""


Translation = Callable[[Any], dict[str, Any]]  # from an argument's value to our keys


def _only(usual: str, remedy: str) -> Translation:
    """For an argument that we can follow at one value only."""

    def translate(value: Any) -> dict[str, Any]:
        if str(value).lower() != usual:
            raise _UnreadableError(remedy)
        return {}

    return translate


def _choice(meanings: dict[str, dict[str, Any]]) -> Translation:
    def translate(value: Any) -> dict[str, Any]:
        if str(value).lower() not in meanings:
            raise _UnreadableError(f"give {' or '.join(meanings)}")
        return meanings[str(value).lower()]

    return translate


def _either(if_true: dict[str, Any], if_false: dict[str, Any]) -> Translation:
    def translate(value: Any) -> dict[str, Any]:
        try:
            return if_true if flag(value, None, "") else if_false
        except InputError:
            raise _UnreadableError("give true or false") from None

    return translate


def _refused(remedy: str) -> Translation:
    def translate(_value: Any) -> dict[str, Any]:
        raise _UnreadableError(remedy)

    return translate


def _numbers(value: Any) -> list[Any]:
    """The entries of a list, of a tuple written as text, or of a lone value."""
    if isinstance(value, str) and value.strip().startswith(("(", "[")):
        try:
            value = nested(value)
        except ValueError:
            raise _UnreadableError("check its brackets and commas") from None
    return list(value) if isinstance(value, list | tuple) else [value]


def _normalized_shape(value: Any) -> dict[str, Any]:
    lengths = _numbers(value)
    if len(lengths) != 1:
        raise _UnreadableError("for a norm over the channels and all positions, write `over: space`")
    return {"channels": lengths[0]}


def _num_parameters(value: Any) -> dict[str, Any]:
    if str(value) == "1":
        return {"slopes": "one"}
    return {"slopes": "per_channel", "channels": value}


_STORED_STATISTICS = _either({}, {"batch_statistics": True})
_OVER_CHANNELS = "only the channels, `dim: 1`, can be named here; if they are meant, leave it out"
_WHOLE_MAP = "a `flatten` takes the channels and every axis; leave it out"
_TRANSLATIONS: dict[tuple[str, ...], dict[str, Translation]] = {
    ("concat", "split", "softmax", "logsoftmax"): {"dim": _only("1", _OVER_CHANNELS)},
    ("concat",): {"concat_dim": _only("1", _OVER_CHANNELS)},
    ("flatten",): {
        "start_dim": _only("1", _WHOLE_MAP),
        "end_dim": _only("-1", _WHOLE_MAP),
        "axis": _only("1", _WHOLE_MAP),
        "end_axis": _only("-1", _WHOLE_MAP),
    },
    ("crop",): {"axis": _only("2", "a `crop` takes every spatial axis and no channels, as `axis: 2` does")},
    ("dense", "scale"): {"axis": _only("1", "only the channels, `axis: 1`, can be named here")},
    ("scale",): {"num_axes": _only("1", "a `scale` has a factor for each channel; state any other count as `params`")},
    _POOLS: {
        "round_mode": _choice({"ceil": {"ceil": True}, "floor": {"ceil": False}}),
        "global_pooling": _only("false", "write `type: globalpool`"),
    },
    ("batchnorm",): {
        "track_running_stats": _STORED_STATISTICS,
        "use_global_stats": _STORED_STATISTICS,
        "renorm": _only("false", "it changes only training; leave it out"),
    },
    ("instancenorm",): {
        "track_running_stats": _only("false", "with stored statistics it is local, so write `type: batchnorm`")
    },
    ("layernorm",): {"normalized_shape": _normalized_shape},
    ("lrn",): {"norm_region": _choice({"within_channel": {"within_channel": True}, "across_channels": {}})},
    ("prelu",): {
        "num_parameters": _num_parameters,
        "channel_shared": _either({"slopes": "one"}, {"slopes": "per_channel"}),
        "shared_axes": _refused("write `slopes: per_channel` or `slopes: one`, or state the count as `params`"),
    },
}


def foreign_words(kind: str) -> list[str]:
    """The arguments that a layer type takes besides its own keys and their synonyms."""
    return [*sorted(_harmless(kind)), *_translations(kind), *_split_by_axis(kind)]


@cache
def _harmless(kind: str) -> set[str]:
    listed = [words for kinds, words in _HARMLESS.items() if kind in kinds]
    words = set(" ".join([_HARMLESS_ANYWHERE, *listed]).split())
    return words - {"inplace"} if "inplace" in keys_of(SCHEMAS[kind]) else words


@cache
def _translations(kind: str) -> dict[str, Translation]:
    return {word: rule for kinds, rules in _TRANSLATIONS.items() if kind in kinds for word, rule in rules.items()}


@cache
def _split_by_axis(kind: str) -> list[str]:
    """Caffe's `kernel_h`, `kernel_w` and the like."""
    if kind not in _WINDOWS:
        return []
    return [f"{key}_{axis}" for key in ("kernel", "stride", "pad") for axis in "hw"]


def in_our_terms(keys: Map, kind: str, spelling: str, subject: str) -> Map:
    """`kind` is the layer's type, and `spelling` the name that the config gives it, such as `ReflectionPad2d`."""
    if spelling != kind:
        keys = _with_spelling(keys, re.sub(r"[-_\s]", "", spelling.lower()), subject)
    harmless, translations = _harmless(kind), _translations(kind)
    ours = Map(at=keys.at)
    for key, value in keys.items():
        word = plain_word(key)
        if word in harmless:
            continue
        if word in _MAY_BE_NONE and value in (None, "None"):
            if word not in translations:
                _add(ours, {key: None}, keys.where(key), subject)
            continue
        try:
            if word in translations:
                meant = translations[word](value)
            elif word in _split_by_axis(kind):
                meant = _both_axes(keys, word)
            elif kind == "upsample" and word in ("mode", "interpolation"):
                meant = _sampling(key, value)
            elif kind == "lrn" and word == "k":
                meant = _lrn_constant(keys)
            else:
                meant = {key: value}
        except _UnreadableError as remedy:
            raise InputError(f"{subject}`{key}` cannot be `{shown(value)}`: {remedy}", keys.where(key)) from None
        _add(ours, meant, keys.where(key), subject)
    return ours


def _add(keys: Map, more: dict[str, Any], where: Position | None, subject: str) -> None:
    for key, value in more.items():
        if keys.get(key, value) != value:
            raise InputError(f"{subject}`{key}` is given twice, once in a framework's words; keep one", where)
        keys[key], keys.places[key] = value, where


def _both_axes(keys: Map, word: str) -> dict[str, Any]:
    key = word[:-2]
    given = {plain_word(name): value for name, value in keys.items()}
    if f"{key}_h" not in given or f"{key}_w" not in given:
        raise _UnreadableError(f"give both `{key}_h` and `{key}_w`, or `{key}: [height, width]`")
    return {key: [given[f"{key}_h"], given[f"{key}_w"]]}


def _sampling(key: str, mode: Any) -> dict[str, Any]:
    word = plain_word(str(mode))
    if word == "nearest_exact":
        return {key: "nearest", "coordinates": "half_pixel"}
    if word == "area":
        raise _UnreadableError("write `type: adaptivepool` with a `size`, which is what PyTorch runs")
    return {key: mode}


def _lrn_constant(keys: Map) -> dict[str, Any]:
    """In PyTorch and Caffe, `k` is a constant that is added to the sum. Elsewhere here it is short for `kernel`."""
    words = set(map(plain_word, keys))
    if words & {"within_channel", "norm_region"} and not words & {"kernel", "kernel_size", "local_size", "size"}:
        raise _UnreadableError("in an `lrn` it is an added constant; give the window as `kernel`")
    return {}


def _with_spelling(keys: Map, word: str, subject: str) -> Map:
    """Some layers hold one of our keys in their names, or take one in another sense."""
    implied: dict[str, Any] = {}
    if "upsamplingbilinear" in word:
        implied = {"mode": "linear", "align_corners": True}
    elif "upsampling" in word and "nearest" not in word:  # Keras's `size` is a factor
        return canonical(keys, {"scale": None}, subject, strict=False, aliases={"size": ("scale",)})
    elif pooling := re.search("(?:global|adaptive)(max|av)", word):
        implied = {"mode": "max" if pooling[1] == "max" else None}
    elif padding := re.search(f"({'|'.join(_PYTORCH_PADS)})pad([123])d", word):
        keys = _pairs_of_sides(keys, int(padding[2]), subject)
        implied = {"mode": _PYTORCH_PADS[padding[1]]}
    elif re.search("dropout[123]d", word):
        implied = {"per_channel": True}
    elif re.search("(zeropadding|cropping)1d", word):
        keys = _pairs_of_sides(keys, 1, subject)
    return Map(implied, keys.at).updated(keys) if implied else keys


def _pairs_of_sides(keys: Map, dims: int, subject: str) -> Map:
    """PyTorch lists the amounts flat and from the last axis: left, right, top, bottom, front, back."""
    keys = canonical(keys, {"amount": None}, subject, strict=False)
    given = keys.get("amount")
    try:
        sides = _numbers(given)
        if len(sides) == 1:
            return keys
        if len(sides) != 2 * dims or any(isinstance(side, list | tuple) for side in sides):
            remedy = "or write `type: pad` with `amount: [[top, bottom], [left, right]]`"
            raise _UnreadableError(f"this type takes one number, or {2 * dims} with the last axis first; {remedy}")
    except _UnreadableError as remedy:
        raise InputError(f"{subject}the amount cannot be `{shown(given)}`: {remedy}", keys.where("amount")) from None
    pairs = [sides[first : first + 2] for first in range(0, len(sides), 2)]
    return keys.updated(Map({"amount": pairs[::-1]}, keys.where("amount")))
