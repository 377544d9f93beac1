"""The restart guard: while a new controller is on trial, the API server denies it any restart of a workload."""
