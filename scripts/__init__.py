"""Run each from the top folder as a module: python -m scripts.checks.kills."""
