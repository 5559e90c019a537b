"""Lists and CSV files: `table` reads their cells, `columns` and `finder` say what those mean."""
