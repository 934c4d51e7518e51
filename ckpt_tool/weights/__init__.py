"""Inspect, diff, check and remap of one checkpoint."""
