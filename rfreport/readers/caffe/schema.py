"""The part of Caffe's schema that bears on geometry and costs, with the fields of the common forks."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_WIRING = "name:text type:text bottom:text* top:text* include:Rule* exclude:Rule*"
_WINDOW = " ".join(
    [f"{name}:int*" for name in ("kernel_size", "stride", "pad")]
    + [f"{name}_{axis}:int" for name in ("kernel", "stride", "pad") for axis in "hw"]
)
# A layer's `NAME_param`: its fields as `name:type`, with `*` if repeated and `=` before a default.
PARAMETERS = {
    "convolution": f"{_WINDOW} dilation:int* num_output:int bias_term:bool=true group:int=1 axis:int=1",
    "pooling": f"{_WINDOW} pool:text=MAX global_pooling:bool round_mode:text=CEIL ceil_mode:bool=true",
    "inner_product": "num_output:int bias_term:bool=true axis:int=1",
    "lrn": "local_size:int=5 norm_region:text=ACROSS_CHANNELS",
    "concat": "axis:int=1 concat_dim:int",
    "slice": "axis:int=1 slice_dim:int slice_point:int*",
    "crop": "axis:int=2 offset:int*",
    "eltwise": "operation:text=SUM",
    "flatten": "axis:int=1 end_axis:int=-1",
    "reshape": "shape:Shape axis:int num_axes:int=-1",
    "permute": "order:int*",
    "softmax": "axis:int=1",
    "argmax": "axis:int top_k:int=1 out_max_val:bool",
    "tile": "axis:int=1 tiles:int",
    "scale": "axis:int=1 num_axes:int=1 bias_term:bool",
    "bias": "axis:int=1 num_axes:int=1",
    "batch_norm": "scale_bias:bool scale_filler:Nothing bias_filler:Nothing",
    "mvn": "across_channels:bool",
    "norm": "across_spatial:bool=true channel_shared:bool=true",
    "prelu": "channel_shared:bool",
    "relu": "negative_slope:real",
    "upsample": "scale:int",
    "interp": "height:int width:int",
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
    "Resize": "height:int width:int",
    "Rule": "phase:text min_level:int max_level:int stage:text* not_stage:text*",
    "State": "phase:text=TEST level:int stage:text*",
    "Weights": "name:text",
    "Layer": f"{_LAYER} param:Weights*",
    "OldLayer": f"{_LAYER} param:text*",
    "Net": "name:text input:text* input_shape:Shape* input_dim:int* state:State layer:Layer* layers:OldLayer*",
}
# Enumerations are read as text, because forks add to them. These are their first values, which may be numbered.
ENUMERATIONS = {
    "type": (),
    "phase": ("TRAIN", "TEST"),
    "pool": ("MAX", "AVE", "STOCHASTIC"),
    "round_mode": ("CEIL", "FLOOR"),
    "operation": ("PROD", "SUM", "MAX"),
    "norm_region": ("ACROSS_CHANNELS", "WITHIN_CHANNEL"),
}
# Fields that are left out of the schema because they change no size, field or cost.
HARMLESS = frozenset(
    """
    weight_filler bias_filler filler scale_filler engine force_nd_im2col transpose alpha beta k coeff stable_prod_grad
    use_global_stats moving_average_fraction eps normalize_variance cudnn_convolution_algo_seeker conv_algos_override
    phase loss_weight propagate_down blobs blobs_lr weight_decay blob_share_mode forward_type backward_type forward_math
    backward_math debug quantization_param loss_param dropout_param bn_param elu_param power_param exp_param log_param
    sigmoid_param tanh_param threshold_param clip_param swish_param relu6_param shuffle_channel_param
    """.split()  # noqa: SIM905
)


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
