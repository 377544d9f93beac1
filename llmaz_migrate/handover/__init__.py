"""Passing a controller's requests and its Lease from old pods to new ones."""
