"""Packets as text."""
