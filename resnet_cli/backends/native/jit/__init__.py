"""From a Python loop nest to machine code that runs on all threads. Nothing here knows about nets."""
