"""Turns the tensor operations of any model into layers. A reader parses its format, and calls these operations.

    builder = Builder(dims=2)
    x = inputs.image(builder, "pixels", (BATCH, CHANNEL, 0, 1), size=(224, 224), channels=3)
    builder.origin = Origin("Conv2d", module="stem.conv")
    x = windows.conv(builder, x, kernel, bias, WindowSpec(kernel=(3, 3)))
    spec = finish(builder, {"logits": x}).spec

Every operation takes the builder first, works at one input size, and has numpy's meaning. One that cannot be followed
raises `NotUnderstoodError`, and the reader then calls `unknowns.unknown`. A `place` is the index of one of a tensor's
dimensions, and may count from the end. An `axis` is always one of the input's spatial axes.

| Module | Job |
|---|---|
| `core`, `values`, `layouts` | The `Builder`; tensors, constants and draft layers; where channels and axes lie |
| `inputs`, `unknowns` | A model's inputs; ops that are not understood |
| `finish`, `naming`, `matched_sizes` | Drafts to a `NetworkSpec`; their names; sizes that are those of another layer |
| `elementwise`, `broadcasting` | Activations, arithmetic and merges; lining up a merge's tensors |
| `reductions`, `products` | Reductions, softmax and norms; matmul, einsum, linear and attention |
| `windows`, `windows_in_parts` | Convolutions and poolings; the same on tokens, or within parts of a map |
| `resizing`, `length_ratios` | Interpolation, padding and pixel shuffles; lengths in a fixed ratio |
| `grid`, `regions` | Finding whole axes in a view; pooling or mixing within patches, windows or rows |
| `layer_copies` | Drafting layers again on other sources |

| In `moving` | Job |
|---|---|
| `movement`, `rolls` | Reshape, transpose, expand and tile; roll |
| `slicing`, `concatenation`, `writes` | Slice, split and take; concat; assign |
| `unfolding`, `folding` | A map to patches that may overlap, and back |
| `joins_as_padding`, `blocks`, `strips` | Joins along an axis: that pad it; of neighbouring blocks; to be cut again |
| `stacks`, `position_tables` | Maps joined along the batch; movements that a layout cannot follow |

| In `attention` | Job |
|---|---|
| `scores`, `masks`, `relations` | The two products; the pairs that are left out; naming the keys that a query meets |
| `class_tokens` | Tokens that are put beside a map's positions |

| In `signals` | Job |
|---|---|
| `spectra`, `bins` | Frames and Fourier transforms; channels that an op treats as an axis |
| `recurrence`, `unrolled_loops` | Recurrent layers and running sums; a loop over the steps, as one such layer |
| `states`, `flips` | What one call hands to the next; a map that is reversed, and reversed again |

| In `detection` | Job |
|---|---|
| `anchors`, `boxes` | A detector's levels joined into one list; tensors whose length values decide |
| `sampling` | Deformable convolution, grid sampling, unpooling, top-k, gather and scatter |

A `Tensor` is a view of a layer's output: the layer, and a layout that says where its channels and axes lie (see
`layouts`). Moving values about changes the layout alone. A layer is added only where values are computed or dropped.

Layouts are symbolic. The other way to follow positions is to run each movement on an array of position numbers. That
follows any movement with no reasoning, but its time and memory grow with the input's area, and it yields a relation
with no name, where the tables and the size rules need `window: 7`. Factors cost the same at any size, and carry the
name: a window, a grid or a folded patch is an axis cut into two factors, and a product reads off which of them it sums
over (see `attention`). A roll or an unfolding is a layer of its own. Only a movement that cuts across the factors falls
back on an array of positions, until it is regular again (see `position_tables`).
"""
