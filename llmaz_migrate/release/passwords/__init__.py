"""Keeping the passwords that a chart generates each time it is rendered."""
