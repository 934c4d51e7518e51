"""Facts about weights, worded and graded as findings."""
