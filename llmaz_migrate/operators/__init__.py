"""What belongs to an operator, and what points at it."""
