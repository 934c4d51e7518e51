"""`ckpt check` of a whole project."""
