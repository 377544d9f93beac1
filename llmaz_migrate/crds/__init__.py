"""Upgrading and comparing CRDs, validating objects against one, and migrating the storage version."""
