"""Decides supplier warranty recovery packets. Commands, topics and metrics are the public surface."""
