"""The upgrade of a chart that bundles an operator, as llmaz does lws. It wraps the general upgrade."""
