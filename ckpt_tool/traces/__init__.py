"""Record what each module of a model takes and gives, in Burn or PyTorch, and find where two records part."""
