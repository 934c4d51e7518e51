"""`ckpt explain`: a page for each finding."""
