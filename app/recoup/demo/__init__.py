"""The local broker and the sample data."""
