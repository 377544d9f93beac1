"""The one observer, behind every run, `observe`, `demo` and the benchmark. It changes nothing."""
