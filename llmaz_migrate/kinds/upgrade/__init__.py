"""Plans of the kind `release`: a Helm release goes to a later chart."""
