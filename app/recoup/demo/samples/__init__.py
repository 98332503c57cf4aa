"""Invented packets and a register for the demo. They are inputs only: the worker supplies the answers."""
