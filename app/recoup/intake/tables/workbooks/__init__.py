"""Workbooks as sheets of rows.

Each format has a small reader of its own, because no one library shows number formats, hidden rows, error
cells and formulas with no saved result, and each of those can change an amount.
"""
