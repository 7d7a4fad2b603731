"""Tables, metrics, and the tools that read them."""
