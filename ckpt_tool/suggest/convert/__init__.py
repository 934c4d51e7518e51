"""Conventions that change a tensor's values and not its shape: rotary order, norm offsets and fused layouts.

Each module answers for one layer, from the evidence and the model alone, so a check can ask as well as a plan.
"""
