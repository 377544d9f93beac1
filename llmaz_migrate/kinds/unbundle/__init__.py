"""Plans of the kind `unbundle`: an operator leaves the release that brought it, for one of its own."""
