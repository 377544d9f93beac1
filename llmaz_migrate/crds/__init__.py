"""Upgrading and comparing CRDs."""
