"""Every scheduling decision, in plain Python."""
