"""From an image to per-pixel evidence: the networks, their training and the simulator."""
