"""Convolutions and inner products: their algorithms, the cost model that picks one, and their kernel."""
