"""An optimizer's state, which Burn keys by parameter id."""
