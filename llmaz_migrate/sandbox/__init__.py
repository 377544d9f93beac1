"""A real Kubernetes control plane on loopback, with a fake kubelet and a model of lws, for `demo` and the tests."""
