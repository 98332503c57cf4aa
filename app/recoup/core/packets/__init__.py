"""Keeps each packet current. Start at decider.py."""
