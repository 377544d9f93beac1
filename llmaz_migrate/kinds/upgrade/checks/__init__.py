"""What is checked before an upgrade, and before it is resumed or rolled back."""
