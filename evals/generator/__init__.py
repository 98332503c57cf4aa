"""Writes the labelled sets in evals/sets from a seed. It imports nothing from the product."""
