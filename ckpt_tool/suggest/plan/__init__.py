"""Turn pairs of modules into rules."""
