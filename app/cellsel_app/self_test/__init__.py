"""Real work with known answers, which reaches every library that an installation could have lost."""
