"""Child processes, the links between them, and systemd."""
