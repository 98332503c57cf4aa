"""Asks a language model to read teardown findings. Nothing here decides anything."""
