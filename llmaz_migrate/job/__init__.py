"""A run as objects that the cluster executes: a ServiceAccount with least privilege, and a Job."""
