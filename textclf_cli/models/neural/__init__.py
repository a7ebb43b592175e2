"""Networks in torch. Each is a module over embeddings; training, saving and prediction are shared."""
