"""The SQLite view of the topics. It holds nothing that cannot be rebuilt from them."""
