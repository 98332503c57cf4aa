"""Reads a teardown finding: its code, signs of a roll-up, and whether a model's quote is in it."""
