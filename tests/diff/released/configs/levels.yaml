# ../reports holds what rfreport 0.1.0 built from this config. Do not build it again.
input: {sizes: [32, 2], channels: 3}
layers:
  - {name: stem, type: conv, kernel: 3, pad: 1, channels: 4, norm: batchnorm, activation: relu}
  - {name: fine, type: conv, kernel: 3, pad: 1}
  - {name: coarse, type: maxpool, kernel: 4, pad: [[0, 1], [0, 0]], ceil: true, from: stem}
  - {name: rows, type: adaptivepool, size: [1, keep]}
  - {name: columns, type: adaptivepool, size: [keep, 1]}
  - {name: flat, type: globalpool, from: fine}
  - {name: joined, type: concat, from: [flat, columns]}
  - {name: scores, type: dense, channels: 5}
  - {name: mask, type: upsample, like: stem, mode: linear, from: coarse}
