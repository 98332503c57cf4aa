"""Packets as JSON."""
