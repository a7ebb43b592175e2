"""Learn word vectors, look at them, and embed records."""
