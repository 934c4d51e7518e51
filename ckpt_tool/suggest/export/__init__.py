"""The rules of `remap --to pytorch`: from a Burn model's layer types to the state dict of torch.nn's layers.

`rules.export_rules` is the way in. `layers` has the names and layouts, `rotary` the order of channels, and
`obstacles` what PyTorch has no counterpart for. The user's own modules keep their fields' names.
"""
