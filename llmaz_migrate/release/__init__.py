"""A release as it is installed, as it is desired, and the difference between the two."""
