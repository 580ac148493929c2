"""The commands of `pillsight-station`. Each imports its work when it runs, so that `--help` answers at once."""
