"""Turn a tensor's data tree into bytes, numbers and statistics."""
