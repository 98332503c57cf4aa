"""Writes the JSON Schemas and the AsyncAPI document from the declarations."""
