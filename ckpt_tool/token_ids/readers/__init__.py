"""Read the indices that will address a layer, from a tokenizer, a table or an array."""
