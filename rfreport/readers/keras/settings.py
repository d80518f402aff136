"""Every setting and call argument of the layers and functions that are read. Any other makes its layer unknown.

tests/frameworks/test_keras_settings.py holds these tables against the signatures in Keras 3, Keras 2 and TensorFlow.
"""

from functools import cache
from typing import Any, NamedTuple

from rfreport.readers.model import NotUnderstoodError


class Settings(NamedTuple):
    """Each field but the last is a list of words."""

    read: str = ""  # the handler follows them
    harmless: str = ""  # no value of theirs changes a size, a field or a cost
    unset: str = ""  # they change a figure in a way that is not followed, unless they are empty, false or 0
    positional: int = 1  # how many arguments may come without a name

    def lists(self, key: str) -> bool:
        return key in _known_keys(self) or key.endswith(_OF_TRAINING)

    def check(self, args: list[Any], settings: dict[str, Any]) -> None:
        for key, value in settings.items():
            if not self.lists(key):
                raise NotUnderstoodError(f"`{key[:80]}` is not one of its known settings")
            if key in self.unset.split() and _is_set(value):
                raise NotUnderstoodError(f"it uses `{key}`")
        if any(map(_is_set, args[self.positional :])):
            raise NotUnderstoodError("it is given a further argument, such as a mask")
        _check_storage(settings.get("dtype"))


@cache
def _known_keys(settings: Settings) -> frozenset[str]:
    return frozenset(f"{settings.read} {settings.harmless} {settings.unset} {_EVERYWHERE}".split())


_OF_TRAINING = ("_initializer", "_regularizer", "_constraint")
_EVERYWHERE = """
    name trainable dtype autocast dynamic training inputs batch_input_shape input_shape build_input_shape
    seed force_generator rng_type
"""
# These store the same weights in fewer bits. Their scales are statistics, as a batch norm's means are.
_QUANTISATIONS = ("int8", "int4", "float8", "gptq", "awq", "ternary")


def _is_set(value: Any) -> bool:
    return any(item is not None for item in value) if isinstance(value, list) else bool(value)


def _check_storage(policy: Any) -> None:
    config = policy.get("config") if isinstance(policy, dict) else None
    mode = config.get("mode") if isinstance(config, dict) else None
    if mode and str(mode).partition("/")[0] not in _QUANTISATIONS:
        raise NotUnderstoodError(f"its weights are stored as `{str(mode)[:80]}`")


def _by_name(table: dict[str, Settings]) -> dict[str, Settings]:
    """`{}` in a name stands for 1, 2 and 3."""
    return {name.format(dims): it for names, it in table.items() for name in names.split() for dims in (1, 2, 3)}


_WINDOW = "kernel_size strides padding data_format dilation_rate activation use_bias"
_LEARNED = "axis center scale"
_PICTURES = "data data_format bounding_box_format"
_RANDOM = f"{_PICTURES} factor value_range interpolation fill_mode fill_value"
_ASPECT = "antialias crop_to_aspect_ratio pad_to_aspect_ratio preserve_aspect_ratio"

LAYER_SETTINGS = _by_name(
    {
        "Conv{}D": Settings(f"{_WINDOW} filters groups lora_rank", "lora_alpha"),
        # Keras 2 writes `groups` for these three, and does not use it.
        "DepthwiseConv{}D": Settings(f"{_WINDOW} depth_multiplier", "groups"),
        "SeparableConv{}D": Settings(f"{_WINDOW} filters depth_multiplier", "groups"),
        "Conv{}DTranspose": Settings(f"{_WINDOW} filters output_padding", "groups"),
        "MaxPooling{}D AveragePooling{}D": Settings("pool_size strides padding data_format"),
        "GlobalMaxPooling{}D GlobalAveragePooling{}D": Settings("data_format keepdims", unset="mask"),
        "AdaptiveMaxPooling{}D AdaptiveAveragePooling{}D": Settings("output_size data_format"),
        "ZeroPadding{}D": Settings("padding data_format"),
        "Cropping{}D": Settings("cropping data_format"),
        "UpSampling{}D": Settings("size data_format interpolation"),
        "Resizing": Settings(f"{_PICTURES} height width interpolation", "fill_mode fill_value", _ASPECT),
        "CenterCrop": Settings(f"{_PICTURES} height width"),
        "Dense": Settings("units activation use_bias lora_rank", "lora_alpha quantization_config"),
        "Embedding": Settings(
            "input_dim output_dim lora_rank", "lora_alpha quantization_config mask_zero input_length sparse weights"
        ),
        "BatchNormalization SyncBatchNormalization": Settings(
            _LEARNED,
            "momentum epsilon synchronized fused renorm renorm_clipping renorm_momentum",
            "mask virtual_batch_size adjustment",
        ),
        "LayerNormalization": Settings(f"{_LEARNED} rms_scaling", "epsilon"),
        "RMSNormalization": Settings("x axis", "epsilon"),
        "GroupNormalization": Settings(f"{_LEARNED} groups", "epsilon", "mask"),
        "UnitNormalization Concatenate": Settings("axis"),
        "Activation": Settings("activation"),
        "Softmax": Settings("axis", "robust_masking", "mask"),
        "PReLU": Settings("shared_axes"),
        "ReLU": Settings("x max_value negative_slope", "threshold"),
        "LeakyReLU ELU ThresholdedReLU": Settings(harmless="alpha negative_slope theta"),
        "Add Subtract Average Maximum Minimum Multiply Identity": Settings(),
        "Flatten": Settings(harmless="data_format"),
        "Reshape": Settings("target_shape"),
        "Permute": Settings("dims"),
        "MultiHeadAttention": Settings(
            "query value key num_heads key_dim value_dim use_bias output_shape attention_axes "
            "use_causal_mask sliding_window",
            "dropout flash_attention softmax_robust_masking query_shape key_shape value_shape",
            "return_attention_scores attention_mask query_mask value_mask key_mask use_gate",
            positional=3,
        ),
        "Attention AdditiveAttention": Settings(
            "use_scale score_mode use_causal_mask causal", "dropout", "return_attention_scores mask"
        ),
        "LSTM GRU SimpleRNN": Settings(
            "sequences initial_state units use_bias reset_after return_sequences return_state go_backwards",
            "activation recurrent_activation unit_forget_bias dropout recurrent_dropout stateful unroll use_cudnn "
            "implementation zero_output_for_mask",
            "mask time_major",
        ),
        "STFTSpectrogram": Settings(
            "mode frame_length frame_step fft_length padding data_format", "window periodic scaling", "expand_dims"
        ),
        "Lambda": Settings(
            harmless="function function_type module output_shape output_shape_type output_shape_module mask arguments"
        ),
        "Dropout SpatialDropout{}D GaussianDropout AlphaDropout": Settings(harmless="rate noise_shape data_format"),
        "Masking": Settings(harmless="mask_value"),
        "Rescaling": Settings("scale offset"),
        "Normalization": Settings(harmless="axis mean variance invert"),
        "ActivityRegularization": Settings(harmless="l1 l2"),
        "GaussianNoise": Settings(harmless="stddev"),
        "RandomBrightness RandomContrast RandomHeight RandomWidth RandomRotation": Settings(harmless=_RANDOM),
        "RandomHue RandomSaturation RandomSharpness RandomGrayscale": Settings(harmless=_RANDOM),
        "RandomFlip": Settings(harmless=f"{_RANDOM} mode"),
        "RandomTranslation RandomZoom": Settings(harmless=f"{_RANDOM} height_factor width_factor"),
        "RandomShear": Settings(harmless=f"{_RANDOM} x_factor y_factor"),
        "RandomColorJitter": Settings(
            harmless=f"{_RANDOM} brightness_factor contrast_factor saturation_factor hue_factor"
        ),
        "RandomErasing RandomPerspective RandomElasticTransform": Settings(harmless=f"{_RANDOM} scale"),
        "RandomGaussianBlur": Settings(harmless=f"{_RANDOM} kernel_size sigma"),
        "RandAugment AugMix": Settings(harmless=f"{_RANDOM} num_ops num_chains chain_depth alpha all_ops"),
        # Those of `keras.applications`.
        "LayerScale": Settings("projection_dim", "init_values"),
        "StochasticDepth": Settings(harmless="drop_path_rate"),
        "CustomScaleLayer": Settings(harmless="scale"),
    }
)
WRAPPER_SETTINGS = {
    "TimeDistributed": Settings(unset="mask"),
    "Bidirectional": Settings("sequences initial_state merge_mode backward_layer", "weights", "mask constants"),
    "SpectralNormalization": Settings(harmless="power_iterations"),
}
# What the call of a nested model may be given. The rest of its config is its graph.
MODEL_ARGUMENTS = Settings(unset="mask")

SUMS = {
    **dict.fromkeys(("add", "add_v2", "add_n")),
    **dict.fromkeys(("subtract", "sub"), "subtract"),
    "maximum": "max",
    "minimum": "min",
    "squared_difference": "squared_difference",
}
PRODUCTS = {
    **dict.fromkeys(("multiply", "mul")),
    **dict.fromkeys(("divide", "true_divide", "truediv", "real_div", "divide_no_nan"), "divide"),
    **dict.fromkeys(("power", "pow"), "power"),
}
TENSORFLOW_POOLS = {f"{name}_pool{dims}": f"{name}pool" for name in ("max", "avg") for dims in ("", "1d", "2d", "3d")}

# The names of a function's operand, and what Keras 2 keeps about the function itself.
_OPERAND = "x input input_tensor tensor value features logits variable function node_def constants"
# That of an activation, a cast or any other function of single values that is not listed below.
OF_SINGLE_VALUES = Settings(
    _OPERAND,
    "alpha beta b negative_slope approximate threshold default_value decimals sparse ragged dtype_hint preferred_dtype",
)
FUNCTION_SETTINGS = _by_name(
    {
        " ".join(SUMS | PRODUCTS): Settings(f"{_OPERAND} y x1 x2", positional=2),
        "clip clip_by_value": Settings(f"{_OPERAND} t x_min x_max clip_value_min clip_value_max", positional=3),
        "mean max sum min reduce_mean reduce_max reduce_sum reduce_min": Settings(
            f"{_OPERAND} axis reduction_indices keepdims keep_dims", "initial"
        ),
        "concatenate concat": Settings(f"{_OPERAND} xs values axis"),
        "get_item getitem": Settings(f"{_OPERAND} key slice_spec", unset="var", positional=2),
        "softmax log_softmax expand_dims": Settings(f"{_OPERAND} axis dim"),
        "reshape": Settings(f"{_OPERAND} newshape shape"),
        "transpose": Settings(f"{_OPERAND} a axes perm", "conjugate"),
        "swapaxes": Settings(f"{_OPERAND} axis1 axis2"),
        "squeeze": Settings(f"{_OPERAND} axis squeeze_dims"),
        "split": Settings(f"{_OPERAND} indices_or_sections num_or_size_splits axis", "num"),
        "pad": Settings(f"{_OPERAND} pad_width paddings mode", "constant_values", positional=2),
        "resize": Settings(f"{_OPERAND} images size interpolation method data_format", "fill_mode fill_value", _ASPECT),
        "depth_to_space space_to_depth": Settings(f"{_OPERAND} block_size data_format"),
        " ".join([*TENSORFLOW_POOLS, "average_pool"]): Settings(
            f"{_OPERAND} pool_size ksize strides padding data_format"
        ),
    }
)
