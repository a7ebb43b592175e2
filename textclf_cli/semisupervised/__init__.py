"""Learning from label names and unlabelled texts, and choosing the texts that are most worth labelling."""
