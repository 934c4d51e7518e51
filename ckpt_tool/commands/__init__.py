"""The commands: each opens SOURCE once and hands it to its subject."""
