"""From a Burn file back to a PyTorch file's own names. `proposal.propose_way_back` is the way in.

The way back is the port from that PyTorch file, undone rule by rule (`inverse`). A Burn file does not say how its
model orders norms or rotary channels or lays out square weights, so those rules start undecided (`norm_order`,
`squares`). But it has usually been trained from the PyTorch file, and then their values show which way is right
(`likeness`). `restoring` gives the PyTorch file what the port dropped.
"""
