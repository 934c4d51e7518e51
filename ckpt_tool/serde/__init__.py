"""JSON as serde reads it."""
