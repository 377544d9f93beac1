"""What is checked before a move."""
