"""One partition's step: state and events in, state and outputs out. Start at transaction.py."""
