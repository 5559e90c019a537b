"""Labelled images as they are stored: one module for each format."""
