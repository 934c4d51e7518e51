"""A Learner's folder: epochs, optimizer state, and each command on them."""
