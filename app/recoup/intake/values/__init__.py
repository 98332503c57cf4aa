"""Amounts, currencies, dates and names as people write them."""
