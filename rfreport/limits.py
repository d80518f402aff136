"""Bounds on input, set well above real use. docs/configs.md lists them."""

CONFIG_BYTES = 2 * 2**20
NESTING = 32  # of YAML collections, of blocks, and of `extends`
YAML_VALUES = 500_000  # after aliases or blocks are expanded; a long text counts as several
LAYERS = 20_000  # after blocks are expanded
SIZES = 64
VARIANTS = 100_000  # of one sweep
SWEPT_PARAMS = 50
LENGTH = 2**27  # of the input on one axis
MAP_LENGTH = 2**30  # of any layer on one axis
MAP_CHANNELS = 2**62  # also once flattened
BARE_IMAGE_SIZE = 8192  # a longer size with no `dims` is probably a signal
WINDOW = 2**20  # kernel, stride, dilation, padding, scale
CHANNELS = 2**31
TEXT_MODEL_BYTES = 32 * 2**20  # a prototxt or a Keras description, also inside an archive
CSV_BYTES = 2**28  # a table that `diff` reads
ONNX_BYTES = 2**31  # protobuf's own bound
