"""Scores ways of deciding against labelled packets. No model grades anything."""
