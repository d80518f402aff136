import os

# TensorFlow's oneDNN kernels crash the process on some of the random windows.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
