"""JSON, TOML and YAML as serde reads them."""
