"""The HTML pages that show runs and data sets."""
