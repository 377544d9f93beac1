"""What a release plan does before or after Helm: one file for each verb, with its way back."""
