"""The Flux or Argo CD object that manages a release: what it declares, what it prunes, and what must change in it."""
