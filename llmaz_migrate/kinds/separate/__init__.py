"""Plans of the kind `separate`: an operator's Services stop selecting its neighbours."""
