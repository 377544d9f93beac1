"""Plans of the kind `release`: upgrading a Helm release to a new chart."""
