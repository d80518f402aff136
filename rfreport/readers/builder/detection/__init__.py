"""What values decide: a detector's anchors and boxes, and sampling at computed places."""
