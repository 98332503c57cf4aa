"""One partition's table, and the form of its records."""
