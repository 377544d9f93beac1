"""Plans of the kind `config`: settings inside YAML text that a ConfigMap holds."""
