"""Model files, run history and search checkpoints."""
