"""What is checked before an upgrade."""
