input:
  sizes: [{size}]  # height first, as in 480x640
  # If `forward` takes anything but one (1, channels, H, W) tensor, give its arguments by name:
  # tensors:
  #   image: [1, 3, H, W]
  #   depth: [1, 1, H // 4, W // 4]
# The build fails when one of these does not hold:
# expect:
#   - {rf: {min: 100}, macs: {max: 5G}}
