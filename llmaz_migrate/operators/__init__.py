"""What belongs to an operator, and what refers to it."""
