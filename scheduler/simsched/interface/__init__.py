"""What rules are given, and what they answer."""
