"""Decisions, their schedule and their reconciliation, as a workbook or a CSV file."""
