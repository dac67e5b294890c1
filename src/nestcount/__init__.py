"""Integer counts that add up at every level, from noisy census tables."""
