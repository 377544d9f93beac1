"""Plans of the kind `lease`: an operator's Lease moves, and its Deployment stays."""
