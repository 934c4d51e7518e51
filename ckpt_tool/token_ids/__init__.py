"""Token ids and labels, held against the layers that they address."""
