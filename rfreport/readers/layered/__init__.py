"""The builder, for formats whose files list named layers rather than ops: Keras and Caffe.

Each layer of such a file is a row under its own name, also one that only reshapes, and its keys are those that the
file gives, so that they still hold at another size or after an override. `rows` keeps the names, `tensor_ops` gives
the builder's operations their rows, and `sizes` reads a model at the sizes that are asked for.
"""
