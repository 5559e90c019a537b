"""Cropping, augmenting and normalising images."""
