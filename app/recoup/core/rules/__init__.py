"""From a packet and its circumstances to an answer. Start at answer.py."""
