"""Trained nets in the formats of other programs."""
