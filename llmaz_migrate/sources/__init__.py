"""Where a release's chart is published, and which versions are there. Helm's release record does not say."""
