"""The HTML page that shows runs."""
