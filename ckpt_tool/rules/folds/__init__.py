"""How PyTorch and peft spell the weights that they compute, and how to compute them."""
