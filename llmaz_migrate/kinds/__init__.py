"""One folder for each kind of plan: its schema, snapshot, checks and steps."""
