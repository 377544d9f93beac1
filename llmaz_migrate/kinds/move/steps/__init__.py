"""The steps of a move."""
