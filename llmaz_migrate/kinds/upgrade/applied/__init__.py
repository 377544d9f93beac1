"""The upgrade of what has no Helm record: we apply its objects, in the name of whoever applies them otherwise."""
