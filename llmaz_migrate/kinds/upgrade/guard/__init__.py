"""The trial of a new controller: the restart guard denies it any restart, and its custom resources are watched."""
