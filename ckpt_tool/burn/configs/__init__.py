"""Burn's own configs, and how they changed from release to release."""
