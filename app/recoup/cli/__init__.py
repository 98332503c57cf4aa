"""One module per command. The only place that wires the parts together."""
