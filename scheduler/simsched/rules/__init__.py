"""The built-in rules. Each uses only the public names, so a user can copy it."""
