"""Plans of the kind `unbundle`: an operator leaves the release that bundles it, and gets a release of its own."""
