"""Bytes in; packets, withdrawals and register rows out. What is ambiguous is refused, never guessed."""
