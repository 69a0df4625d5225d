"""Training a model, keeping it, and finding cells with it."""
