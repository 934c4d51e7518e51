"""Pair the modules of a checkpoint with those of a model."""
