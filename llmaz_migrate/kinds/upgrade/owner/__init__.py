"""The HelmRelease or Application behind a release: what it declares, and what must change in it."""
