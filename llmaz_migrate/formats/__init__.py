"""The migrations of stored formats. No other package knows what an older release stored."""
