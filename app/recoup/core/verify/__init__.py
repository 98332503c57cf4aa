"""Checks published decisions against their sources. Start at verifier.py."""
