"""Which releases of Burn can read a file, whatever the model.

A format's reader calls its module here, and keeps the answers in `Checkpoint.incompatibilities`.
"""
