"""Rewriting Helm values across a release's renames."""
