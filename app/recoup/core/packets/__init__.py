"""Keeps each packet current: state and an event in, state and outputs out. Start at transaction.py."""
