"""Spreadsheets of facts. Each row becomes JSON, which is read like any other fact."""
