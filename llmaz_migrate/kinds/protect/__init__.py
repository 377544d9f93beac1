"""Plans of the kind `protect`: Helm may no longer delete a release's CRDs."""
