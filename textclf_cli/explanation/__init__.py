"""Why a model gave a label, and what it has learned."""
