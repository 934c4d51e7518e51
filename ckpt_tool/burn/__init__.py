"""All that is known about Burn, by release: loaders, layers, configs and formats."""
