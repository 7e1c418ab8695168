"""Where batches of points run: in turn on this machine, or on Ray."""
