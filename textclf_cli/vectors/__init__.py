"""Word vectors: learning them, and looking at them."""
