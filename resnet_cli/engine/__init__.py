"""Nets: lowering a definition to a graph, planning its memory and running it."""
