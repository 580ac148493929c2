"""The commands of `pillsight`. Each imports its work when it runs, so that `--help` answers at once."""
