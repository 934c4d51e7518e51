"""What the config.json beside a Hugging Face checkpoint shows, and no tensor does."""
