"""What a run leaves on disk: file names, the snapshot format, metrics, the log, and opening weights."""
