"""The part of Caffe's schema that bears on geometry and costs, with the fields of the common forks."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_WIRING = "name:text type:text phase:text bottom:text* top:text* include:Rule* exclude:Rule*"
_WINDOW = " ".join(
    [f"{name}:int*" for name in ("kernel_size", "stride", "pad")]
    + [f"{name}_{axis}:int" for name in ("kernel", "stride", "pad") for axis in "hw"]
)
# A layer's `NAME_param`: its fields as `name:type`, with `*` if repeated and `=` before a default.
PARAMETERS = {
    "convolution": f"{_WINDOW} dilation:int* num_output:int bias_term:bool=true group:int=1 axis:int=1",
    "pooling": f"{_WINDOW} pool:text=MAX global_pooling:bool round_mode:text=CEIL ceil_mode:bool=true",
    "inner_product": "num_output:int bias_term:bool=true axis:int=1 transpose:bool",
    "lrn": "local_size:int=5 norm_region:text=ACROSS_CHANNELS",
    "concat": "axis:int=1 concat_dim:int",
    "slice": "axis:int=1 slice_dim:int slice_point:int*",
    "crop": "axis:int=2 offset:int*",
    "eltwise": "operation:text=SUM coeff:real*",
    "flatten": "axis:int=1 end_axis:int=-1",
    "reshape": "shape:Shape axis:int num_axes:int=-1",
    "permute": "order:int*",
    "softmax": "axis:int=1",
    "argmax": "axis:int top_k:int=1 out_max_val:bool",
    "tile": "axis:int=1 tiles:int",
    "scale": "axis:int=1 num_axes:int=1 bias_term:bool",
    "bias": "axis:int=1 num_axes:int=1",
    "batch_norm": "use_global_stats:bool scale_bias:bool scale_filler:Nothing bias_filler:Nothing",
    "bn": "bn_mode:text",
    "shuffle_channel": "group:int=1",
    "mvn": "across_channels:bool",
    "norm": "across_spatial:bool=true channel_shared:bool=true",
    "prelu": "channel_shared:bool",
    "relu": "negative_slope:real",
    "upsample": "scale:real",
    "interp": "height:int width:int zoom_factor:int shrink_factor:int pad_beg:int pad_end:int",
    "python": "layer:text",
    "input": "shape:Shape*",
    "dummy_data": "shape:Shape* channels:int* height:int* width:int*",
    "memory_data": "channels:int height:int width:int",
    "image_data": "new_height:int new_width:int is_color:bool=true crop_size:int",
    "data": "crop_size:int",
    "window_data": "crop_size:int",
    "transform": "crop_size:int mean_value:real* resize_param:Resize",
}
_LAYER = " ".join([_WIRING, *(f"{name}_param:{name}" for name in PARAMETERS)])
_MESSAGES = PARAMETERS | {
    "Nothing": "",
    "Shape": "dim:int*",
    "Resize": "height:int width:int resize_mode:text=WARP",
    "Rule": "phase:text min_level:int max_level:int stage:text* not_stage:text*",
    "State": "phase:text=TEST level:int stage:text*",
    "Weights": "name:text share_mode:text",
    "Layer": f"{_LAYER} param:Weights*",
    "OldLayer": f"{_LAYER} param:text* blob_share_mode:text*",
    "Net": "name:text input:text* input_shape:Shape* input_dim:int* state:State layer:Layer* layers:OldLayer*",
}
# Enumerations are read as text, because forks add to them. These are their first values, which may be numbered.
ENUMERATIONS = {
    "type": (),
    "phase": ("TRAIN", "TEST"),
    "pool": ("MAX", "AVE", "STOCHASTIC"),
    "round_mode": ("CEIL", "FLOOR"),
    "operation": ("PROD", "SUM", "MAX"),
    "bn_mode": ("LEARN", "INFERENCE"),
    "resize_mode": ("", "WARP"),
    **dict.fromkeys(("share_mode", "blob_share_mode"), ("STRICT", "PERMISSIVE")),
    "norm_region": ("ACROSS_CHANNELS", "WITHIN_CHANNEL"),
}
_OLD_DATA = "source batch_size rand_skip scale mean_file mirror"
# The fields of each block that change no size, field or cost; "" is the layer itself. A field or a block that is
# neither here nor in the schema makes its layer unknown.
_HARMLESS = {
    "": """
        loss_weight propagate_down blobs blobs_lr weight_decay engine debug
        forward_type backward_type forward_math backward_math
    """,
    "param": "lr_mult decay_mult",
    "convolution_param": """
        weight_filler bias_filler engine force_nd_im2col cudnn_convolution_algo_seeker conv_algos_override
    """,
    "pooling_param": "engine",
    "inner_product_param": "weight_filler bias_filler",
    "lrn_param": "alpha beta k engine",
    "eltwise_param": "stable_prod_grad",
    "softmax_param": "engine",
    "scale_param": "filler bias_filler",
    "bias_param": "filler",
    "batch_norm_param": "moving_average_fraction eps engine",
    "bn_param": "slope_filler scale_filler bias_filler shift_filler momentum eps frozen engine",
    "mvn_param": "normalize_variance eps",
    "norm_param": "scale_filler eps",
    "prelu_param": "filler",
    "relu_param": "engine",
    "relu6_param": "negative_slope engine",
    "elu_param": "alpha",
    "sigmoid_param": "engine",
    "tanh_param": "engine",
    "mish_param": "engine",
    "swish_param": "beta",
    "power_param": "power scale shift",
    "exp_param": "base scale shift",
    "log_param": "base scale shift",
    "threshold_param": "threshold",
    "clip_param": "min max",
    "dropout_param": "dropout_ratio scale_train sample_weights_test engine",
    "loss_param": "ignore_label normalize normalization weight_by_label_freqs class_weighting",
    "python_param": "module param_str share_in_parallel",
    "quantization_param": """
        precision rounding_scheme bw_layer_in bw_layer_out bw_params fl_layer_in fl_layer_out fl_params
    """,
    "transform_param": """
        scale mirror mean_file force_color force_gray noise_param distort_param expand_param emit_constraint
    """,
    "data_param": f"{_OLD_DATA} backend force_encoded_color prefetch",
    "image_data_param": f"{_OLD_DATA} shuffle root_folder label_type ignore_label",
    "window_data_param": f"""
        {_OLD_DATA} fg_threshold bg_threshold fg_fraction context_pad crop_mode cache_images root_folder
    """,
    "annotated_data_param": "batch_sampler label_map_file anno_type",
    "memory_data_param": "batch_size",
    "dummy_data_param": "data_filler num",
}
HARMLESS = {block: frozenset(fields.split()) for block, fields in _HARMLESS.items()}


@cache
def net_class() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    scalars = {"int": field.TYPE_INT64, "real": field.TYPE_DOUBLE, "bool": field.TYPE_BOOL, "text": field.TYPE_STRING}
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto", package="caffe")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, declaration in enumerate(fields.split(), 1):
            key, _, typed = declaration.partition(":")
            kind, _, default = typed.removesuffix("*").partition("=")
            message.field.add(
                name=key,
                number=number,
                label=field.LABEL_REPEATED if typed.endswith("*") else field.LABEL_OPTIONAL,
                type=scalars.get(kind, field.TYPE_MESSAGE),
                type_name=None if kind in scalars else f".caffe.{kind}",
                default_value=default or None,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("caffe.Net"))
