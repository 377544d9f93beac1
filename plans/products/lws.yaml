# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: lws
reviewed_from: 0.6.0
reviewed_to: 0.10.0
# Its versions are in ../lws-v*.yaml. Saved plans hold their digests, and would all be stale if they moved here.
