"""The records that Burn's recorders wrote, up to 0.21. Read only."""
