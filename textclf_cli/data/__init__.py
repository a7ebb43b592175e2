"""What a model reads and learns from: inputs, labels, sources and labelled rows."""
