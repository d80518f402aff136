"""Turns the tensor operations of any model into layers. A reader parses its format, and calls these operations.

    builder = Builder(dims=2)
    x = inputs.image(builder, "pixels", (BATCH, CHANNEL, 0, 1), size=(224, 224), channels=3)
    builder.origin = Origin("Conv2d", module="stem.conv")
    x = windows.conv(builder, x, kernel, bias, WindowSpec(kernel=(3, 3)))
    spec = finish(builder, {"logits": x}).spec

Every operation takes the builder first, works at one input size, and has numpy's meaning. One that cannot be followed
raises `NotUnderstoodError`, and the reader then calls `unknowns.unknown`. A `place` is the index of one of a tensor's
dimensions, and may count from the end. An `axis` is always one of the input's spatial axes.

| Module | Operations |
|---|---|
| `inputs`, `unknowns`, `finish` | image, further_map, further_values; unknown; finish |
| `movement` | reshape, transpose, squeeze, unsqueeze, expand, tile |
| `slicing`, `writes` | slice_along, split, select, take, take_along, concat; assign |
| `elementwise` | activation, prelu, combine |
| `reductions` | reduce, softmax, layer_norm, instance_norm, group_norm, batch_norm, local_response_norm |
| `products` | matmul, einsum, linear, attention |
| `rolls`, `patches`, `folding`, `masks` | roll; unfold; fold_columns; filled, chosen, banded, triangle |
| `sampling`, `boxes` | deformable_conv, grid_sample, unpool, best, gather, take, scatter; on_boxes |
| `windows`, `resizing` | conv, conv_transpose, pool, adaptive_pool; resize_to, resize_by, pad, pixel_shuffle |
| `spectra` | frames, overlap_add, spectrogram, inverse_spectrogram, fourier, as_real, as_complex |
| `recurrence`, `states` | recurrent, last_state, cumulative; handed_on |

A `Tensor` is a view of a layer's output: the layer, and a layout that says where its channels and axes lie (see
`layouts`). Moving values about changes the layout alone. A layer is added only where values are computed or dropped.

Layouts are symbolic. The other way to follow positions is to run each movement on an array of position numbers. That
follows any movement with no reasoning, but its time and memory grow with the input's area, and it yields a relation
with no name, where the tables and the size rules need `window: 7`. Factors cost the same at any size, and carry the
name: a window, a grid or a folded patch is an axis cut into two factors, and a product reads off which of them it sums
over (see `attention` and `relations`). A roll or an unfolding is a layer of its own. Only a movement that cuts across
the factors falls back on an array of positions, until it is regular again (see `listings`).
"""
