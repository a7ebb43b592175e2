"""From text to tokens and hashed n-gram features."""
