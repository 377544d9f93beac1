"""Plans of the kind `move`: an operator goes to another namespace."""
