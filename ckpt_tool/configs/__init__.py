"""Saved configs: inspect, diff, check and remap of a config.json."""
