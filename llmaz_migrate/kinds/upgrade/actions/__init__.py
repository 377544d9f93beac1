"""What a release plan does before or after Helm, and how a rollback undoes it."""
