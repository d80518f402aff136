"""`rfreport build`: which reports to make, the worker pool, and the output folder."""
