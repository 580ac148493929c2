"""The records as people and other programs read them: printable reports and exports."""
