"""What the interpreter knows of Rust's and Burn's libraries. Each module is a plug-in: see registry.py."""
