"""`make bench`: each path timed beside its baseline, in one run."""
