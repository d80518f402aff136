title: Inception v3
description: Szegedy et al. (2016), as torchvision builds it, without the auxiliary classifier.
framework: pytorch
input: {channels: 3, sizes: [299]}
blocks:
  unit:  # c: channels, k: kernel, s: stride, p: pad
    params: {c: 192, k: 1, s: 1, p: 0}
    layers:
      - {name: conv, type: conv, kernel: $k, stride: $s, pad: $p, channels: $c, norm: batchnorm, activation: relu}
  mixed_5:
    params: {pooled: 64}
    layers:
      - {name: branch1x1, block: unit, with: {c: 64}}
      - {name: branch5x5_1, block: unit, from: input, with: {c: 48}}
      - {name: branch5x5_2, block: unit, with: {c: 64, k: 5, p: 2}}
      - {name: branch3x3dbl_1, block: unit, from: input, with: {c: 64}}
      - {name: branch3x3dbl_2, block: unit, with: {c: 96, k: 3, p: 1}}
      - {name: branch3x3dbl_3, block: unit, with: {c: 96, k: 3, p: 1}}
      - {name: pool, type: avgpool, from: input, kernel: 3, stride: 1, pad: 1}
      - {name: branch_pool, block: unit, with: {c: $pooled}}
      - {name: cat, type: concat, from: [branch1x1, branch5x5_2, branch3x3dbl_3, branch_pool]}
  reduce_6:
    layers:
      - {name: branch3x3, block: unit, with: {c: 384, k: 3, s: 2}}
      - {name: branch3x3dbl_1, block: unit, from: input, with: {c: 64}}
      - {name: branch3x3dbl_2, block: unit, with: {c: 96, k: 3, p: 1}}
      - {name: branch3x3dbl_3, block: unit, with: {c: 96, k: 3, s: 2}}
      - {name: pool, type: maxpool, from: input, kernel: 3, stride: 2}
      - {name: cat, type: concat, from: [branch3x3, branch3x3dbl_3, pool]}
  mixed_6:
    params: {inner: 192}
    layers:
      - {name: branch1x1, block: unit}
      - {name: branch7x7_1, block: unit, from: input, with: {c: $inner}}
      - {name: branch7x7_2, block: unit, with: {c: $inner, k: 1x7, p: [0, 3]}}
      - {name: branch7x7_3, block: unit, with: {k: 7x1, p: [3, 0]}}
      - {name: branch7x7dbl_1, block: unit, from: input, with: {c: $inner}}
      - {name: branch7x7dbl_2, block: unit, with: {c: $inner, k: 7x1, p: [3, 0]}}
      - {name: branch7x7dbl_3, block: unit, with: {c: $inner, k: 1x7, p: [0, 3]}}
      - {name: branch7x7dbl_4, block: unit, with: {c: $inner, k: 7x1, p: [3, 0]}}
      - {name: branch7x7dbl_5, block: unit, with: {k: 1x7, p: [0, 3]}}
      - {name: pool, type: avgpool, from: input, kernel: 3, stride: 1, pad: 1}
      - {name: branch_pool, block: unit}
      - {name: cat, type: concat, from: [branch1x1, branch7x7_3, branch7x7dbl_5, branch_pool]}
  reduce_7:
    layers:
      - {name: branch3x3_1, block: unit}
      - {name: branch3x3_2, block: unit, with: {c: 320, k: 3, s: 2}}
      - {name: branch7x7x3_1, block: unit, from: input}
      - {name: branch7x7x3_2, block: unit, with: {k: 1x7, p: [0, 3]}}
      - {name: branch7x7x3_3, block: unit, with: {k: 7x1, p: [3, 0]}}
      - {name: branch7x7x3_4, block: unit, with: {k: 3, s: 2}}
      - {name: pool, type: maxpool, from: input, kernel: 3, stride: 2}
      - {name: cat, type: concat, from: [branch3x3_2, branch7x7x3_4, pool]}
  mixed_7:
    layers:
      - {name: branch1x1, block: unit, with: {c: 320}}
      - {name: branch3x3_1, block: unit, from: input, with: {c: 384}}
      - {name: branch3x3_2a, block: unit, with: {c: 384, k: 1x3, p: [0, 1]}}
      - {name: branch3x3_2b, block: unit, from: branch3x3_1, with: {c: 384, k: 3x1, p: [1, 0]}}
      - {name: branch3x3dbl_1, block: unit, from: input, with: {c: 448}}
      - {name: branch3x3dbl_2, block: unit, with: {c: 384, k: 3, p: 1}}
      - {name: branch3x3dbl_3a, block: unit, with: {c: 384, k: 1x3, p: [0, 1]}}
      - {name: branch3x3dbl_3b, block: unit, from: branch3x3dbl_2, with: {c: 384, k: 3x1, p: [1, 0]}}
      - {name: pool, type: avgpool, from: input, kernel: 3, stride: 1, pad: 1}
      - {name: branch_pool, block: unit}
      - name: cat
        type: concat
        from: [branch1x1, branch3x3_2a, branch3x3_2b, branch3x3dbl_3a, branch3x3dbl_3b, branch_pool]
layers:
  - {name: Conv2d_1a_3x3, block: unit, with: {c: 32, k: 3, s: 2}}
  - {name: Conv2d_2a_3x3, block: unit, with: {c: 32, k: 3}}
  - {name: Conv2d_2b_3x3, block: unit, with: {c: 64, k: 3, p: 1}}
  - {name: maxpool1, type: maxpool, kernel: 3, stride: 2}
  - {name: Conv2d_3b_1x1, block: unit, with: {c: 80}}
  - {name: Conv2d_4a_3x3, block: unit, with: {k: 3}}
  - {name: maxpool2, type: maxpool, kernel: 3, stride: 2}
  - {name: Mixed_5b, block: mixed_5, with: {pooled: 32}}
  - {name: Mixed_5c, block: mixed_5}
  - {name: Mixed_5d, block: mixed_5}
  - {name: Mixed_6a, block: reduce_6}
  - {name: Mixed_6b, block: mixed_6, with: {inner: 128}}
  - {name: Mixed_6c, block: mixed_6, with: {inner: 160}}
  - {name: Mixed_6d, block: mixed_6, with: {inner: 160}}
  - {name: Mixed_6e, block: mixed_6}
  - {name: Mixed_7a, block: reduce_7}
  - {name: Mixed_7b, block: mixed_7}
  - {name: Mixed_7c, block: mixed_7}
  - {name: avgpool, type: globalpool}
  - {name: fc, type: dense, channels: 1000}
expect:
  - {size: 299, out: 8, rf: 1311, params: 23.8M}
