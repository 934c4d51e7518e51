"""Make a trace: of a PyTorch module with hooks, or of a Burn program by wrapping its calls as it is compiled."""
