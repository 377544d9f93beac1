"""Plans of the kind `move`: an operator moves to another namespace."""
