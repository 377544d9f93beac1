"""The conditions that a hand-over waits for."""
