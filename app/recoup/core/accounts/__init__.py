"""Supplier accounts: single facts in, lines and statements out. Start at keeper.py and statement.py."""
