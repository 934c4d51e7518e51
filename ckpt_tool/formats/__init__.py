"""Files to `Checkpoint`s and back. `registry.py` lists the formats and says how to add one."""
