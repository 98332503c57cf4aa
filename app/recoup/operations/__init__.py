"""What an operator runs against a stream. Nothing here needs a worker in the same process."""
