"""Regex rules, with the meaning that they have in Rust."""
