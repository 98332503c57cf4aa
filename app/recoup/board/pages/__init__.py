"""The handlers, one module for each part of the board."""
