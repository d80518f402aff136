title: YOLOv8n
description: >
  The smallest of Ultralytics' YOLOv8 detectors, for 80 classes, up to its raw predictions at three levels.
  Box decoding follows them, and adds 16 fixed weights.
framework: pytorch
input: {channels: 3, sizes: [640, 384x640]}
x-conv: &conv {type: conv, norm: batchnorm, activation: silu}
blocks:
  bottleneck:
    params: {residual: true}
    layers:
      - {<<: *conv, name: cv1, kernel: 3, pad: 1}
      - {<<: *conv, name: cv2, kernel: 3, pad: 1}
      - {name: add, type: add, from: [cv2, input], when: $residual}
  # Half of the channels go through one or two bottlenecks, and every result on the way is kept.
  c2f:
    params: {width: 32, deep: false, residual: true}
    layers:
      - {<<: *conv, name: cv1, kernel: 1, channels: $width}
      - {name: half, type: split, parts: 2, part: 1}
      - {name: m.0, block: bottleneck, with: {residual: $residual}}
      - {name: kept, type: concat, from: [cv1, m.0]}
      - {name: m.1, block: bottleneck, from: m.0, with: {residual: $residual}, when: $deep}
      - {name: all, type: concat, from: [kept, m.1], when: $deep}
      - {<<: *conv, name: cv2, kernel: 1, channels: $width}
  stage:
    params: {width: 32, deep: false}
    layers:
      - {<<: *conv, name: down, kernel: 3, stride: 2, pad: 1, channels: $width}
      - {name: c2f, block: c2f, with: {width: $width, deep: $deep}}
  sppf:
    layers:
      - {<<: *conv, name: cv1, kernel: 1, channels: 128}
      - {name: pool1, type: maxpool, kernel: 5, stride: 1, pad: 2}
      - {name: pool2, type: maxpool, kernel: 5, stride: 1, pad: 2}
      - {name: pool3, type: maxpool, kernel: 5, stride: 1, pad: 2}
      - {name: cat, type: concat, from: [cv1, pool1, pool2, pool3]}
      - {<<: *conv, name: cv2, kernel: 1, channels: 256}
  tower:
    params: {width: 64}
    layers:
      - {<<: *conv, name: cv1, kernel: 3, pad: 1, channels: $width}
      - {<<: *conv, name: cv2, kernel: 3, pad: 1}
      - {name: out, type: conv, kernel: 1}
  detect:
    layers:
      - {name: box, block: tower, with: {width: 64}}  # 16 bins for each side
      - {name: class, block: tower, from: input, with: {width: 80}}
      - {name: cat, type: concat, from: [box, class]}
layers:
  - {<<: *conv, name: stem, kernel: 3, stride: 2, pad: 1, channels: 16}
  - {name: stage2, block: stage, with: {width: 32}}
  - {name: stage3, block: stage, with: {width: 64, deep: true}}
  - {name: stage4, block: stage, with: {width: 128, deep: true}}
  - {name: stage5, block: stage, with: {width: 256}}
  - {name: sppf, block: sppf}

  - {name: up4.resize, type: upsample, scale: 2}
  - {name: up4.cat, type: concat, from: [up4.resize, stage4]}
  - {name: up4.c2f, block: c2f, with: {width: 128, residual: false}}
  - {name: up3.resize, type: upsample, scale: 2}
  - {name: up3.cat, type: concat, from: [up3.resize, stage3]}
  - {name: up3.c2f, block: c2f, with: {width: 64, residual: false}}
  - {<<: *conv, name: down4.conv, kernel: 3, stride: 2, pad: 1}
  - {name: down4.cat, type: concat, from: [down4.conv, up4.c2f]}
  - {name: down4.c2f, block: c2f, with: {width: 128, residual: false}}
  - {<<: *conv, name: down5.conv, kernel: 3, stride: 2, pad: 1}
  - {name: down5.cat, type: concat, from: [down5.conv, sppf]}
  - {name: down5.c2f, block: c2f, with: {width: 256, residual: false}}

  - {name: detect3, block: detect, from: up3.c2f}
  - {name: detect4, block: detect, from: down4.c2f}
  - {name: detect5, block: detect, from: down5.c2f}
# Ultralytics publishes 3,157,184 trained parameters and 8.7 GFLOPs, which is twice the MACs. The exact MACs are
# PyTorch's count on its module, and the fields are the pixels in which a unit has a gradient.
expect:
  - {size: 640, params: 3157184, macs: 4371456000}
  - {size: 640, layer: detect3, out: 80, jump: 8, rf: 911}
  - {size: 640, layer: detect4, out: 40, jump: 16, rf: 1039, rf_min: 1007}
  - {size: 640, layer: detect5, out: 20, jump: 32, rf: 1263}
