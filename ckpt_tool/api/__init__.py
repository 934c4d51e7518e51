"""The public Python functions, and what they return."""
