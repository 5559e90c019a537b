"""With this folder on sys.path, `import caffe` means ours, also in the processes that a script spawns."""
