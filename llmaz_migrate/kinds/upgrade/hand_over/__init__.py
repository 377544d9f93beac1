"""The hand-over of each controller in an upgrade: which ones get it, and its phases."""
