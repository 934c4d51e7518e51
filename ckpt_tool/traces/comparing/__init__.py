"""Compare two traces: match their weights, pair their calls, line up the tensors, judge the errors, name a cause."""
