"""Other frameworks' words for ours. A word may stand for several; the first that fits the place is taken."""

import re
from functools import lru_cache
from unicodedata import normalize

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_DIMENSIONS = re.compile(r"([123])d")


def _inverted(words: dict[str, str]) -> dict[str, tuple[str, ...]]:
    aliases: dict[str, tuple[str, ...]] = {}
    for ours, theirs in words.items():
        for word in theirs.split():
            aliases[word] = (*aliases.get(word, ()), ours)
    return aliases


KEY_ALIASES = _inverted(
    {
        "kernel": "k kernel_size kernel_shape ksize pool_size filter_size local_size size n_fft",
        "stride": "s strides hop_length",
        "dilation": "d dilations dilation_rate",
        "pad": "p padding",
        "amount": "pad padding cropping",
        "output_pad": "output_padding",
        "pad_mode": "padding_mode",
        "channels": "filters out_channels num_output num_filters out_features units num_features num_channels "
        "hidden_size",
        "in_channels": "in_features input_size",
        "projection": "proj_size",
        "window": "window_size",
        "shift": "shift_size shifts",
        "causal": "is_causal",
        "groups": "group num_groups",
        "bias": "use_bias bias_term center",
        "affine": "elementwise_affine",
        "multiplier": "depth_multiplier",
        "recompute_scale": "recompute_scale_factor",
        "ceil": "ceil_mode",
        "scale": "scale_factor factor upscale_factor downscale_factor block_size",
        "size": "output_size",
        "sizes": "size",
        "mode": "interpolation",
        "rate": "p dropout_ratio",
        "activation": "act",
        "from": "input inputs bottom",
        "layers": "layer",
        "repeat": "repeats",
    }
)
VALUE_ALIASES = _inverted(
    {
        "tensorflow": "tf keras tensor_flow",
        "pytorch": "torch py_torch",
        "linear": "bilinear trilinear",
        "cubic": "bicubic",
        "zeros": "zero constant",
        "replicate": "edge",
        "circular": "wrap",
        "batchnorm": "bn batch batch_norm batch_norm1d batch_norm2d batch_norm3d batch_normalization",
        "layernorm": "ln layer layer_norm",
        "instancenorm": "in instance instance_norm",
        "groupnorm": "gn group group_norm",
        "silu": "swish",
        "leaky_relu": "leakyrelu lrelu",
        "hardswish": "hard_swish",
        "hardsigmoid": "hard_sigmoid",
        "avg": "ave average mean",
        "both": "bidirectional",
        "backward": "reverse",
        "w": "width length",
        "h": "height",
        "d": "depth",
        "none": "false no linear",
    }
)
TRUTH = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False, "0": False, "1": True}

# Types are compared in lower case, without separators and without a `2d`.
TYPE_ALIASES = _inverted(
    {
        "conv": "convolution",
        "deconv": "deconvolution convtranspose transposedconv transposeconv convt",
        "maxpool": "maxpooling",
        "avgpool": "averagepool averagepooling avgpooling avepool meanpool",
        "upsample": "upsampling upsamplingnearest upsamplingbilinear resize interpolate",
        "pad": "zeropad constantpad reflectionpad replicationpad circularpad zeropadding padding",
        "crop": "cropping",
        "add": "sum",
        "mul": "multiply",
        "concat": "cat concatenate",
        "dense": "linear fc innerproduct fullyconnected",
        "globalpool": "gap globalavgpool globalmaxpool globalaveragepool globalaveragepooling globalmaxpooling",
        "adaptivepool": "adaptiveavgpool adaptivemaxpool",
        "pixelshuffle": "depthtospace",
        "pixelunshuffle": "spacetodepth",
        "batchnorm": "bn batchnormalization syncbatchnorm",
        "layernorm": "layernormalization",
        "instancenorm": "instancenormalization",
        "groupnorm": "groupnormalization",
        "lrn": "localresponsenorm",
        "unpool": "maxunpool",
        "warp": "gridsample",
        "spectrogram": "stft",
        "cumulative": "cumsum",
        "leaky_relu": "leakyrelu lrelu",
        "silu": "swish",
    }
)
# Types that we cannot take as they are, and whose nearest spelling would be another layer.
TYPE_ADVICE = {
    **dict.fromkeys(("pool", "pooling"), "does not say which pooling; use `maxpool` or `avgpool`"),
    "eltwise": "does not say which operation; use `add` or `mul`",
    "depthwiseconv": "is written as a `conv` with `groups: depthwise`",
    "separableconv": "is written as a `conv` with `separable: true`",
    "resizing": "is written as an `upsample` with `size` and `mode: linear`",
    "rmsnorm": "is written as a `layernorm` with `bias: false`",
    "multiheadattention": "is written as `attention`, with its `params`",
    "lppool": "has the figures of an `avgpool`; write that",
    **{cell: f"is written as a `recurrent` with `cell: {cell}`" for cell in ("lstm", "gru", "rnn")},
    "glu": "halves the channels; write it as a `split` with `parts: 2`",
    "reshape": "is for imported layers only; use `flatten`, or `pixelshuffle` to make a map of a vector",
    "unknown": "is for imported layers only; say what the layer is",
    "failure": "is for imported layers only; it marks where a model's code raises an error",
}


@lru_cache(maxsize=1024)
def plain_word(word: str) -> str:
    """`kernelSize`, `Kernel-Size` and `KERNEL SIZE` as `kernel_size`."""
    return re.sub(r"[-\s]", "_", _CAMEL_HUMP.sub("_", word.strip()).lower())


@lru_cache(maxsize=1024)
def type_word(word: str) -> tuple[str, int | None]:
    """A layer type in our words, and the number of axes if it shows one, as `Conv2d` does."""
    squeezed = re.sub(r"[-_\s]", "", normalize("NFKC", word).lower().removeprefix("torch.").removeprefix("nn."))
    dims = _DIMENSIONS.search(squeezed)
    squeezed = _DIMENSIONS.sub("", squeezed)
    return TYPE_ALIASES.get(squeezed, (squeezed,))[0], int(dims[1]) if dims else None
