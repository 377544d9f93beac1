"""Upgrading and comparing CRDs, trying objects against one, and writing stored objects again."""
