"""Layers that users write in Python: the blobs that they see, running their code, and their ops."""
