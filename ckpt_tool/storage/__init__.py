"""Where bytes live: local, HTTP and Hub files, and writing them atomically."""
