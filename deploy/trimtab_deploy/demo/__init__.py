"""The first run: a simulated kiln with the real service, in fast time."""
