"""Helm values: renaming keys across chart versions, and rewriting the files that hold them. It reads no cluster."""
