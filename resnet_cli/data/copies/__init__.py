"""Recognising pictures again: their copies in a set, and those that a run has trained on."""
