"""The frozen graph, its few ops, and the frameworks' rounding rules."""
