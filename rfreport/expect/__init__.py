"""`expect`: what a config asserts about its figures, and whether that holds."""
