"""The `resnet` command: one module a subcommand, each turning flags into one library call."""
