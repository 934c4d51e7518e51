"""What tensor names mean, and how alike two of them are."""
