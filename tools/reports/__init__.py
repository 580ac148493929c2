"""What the desktop tool's reports share."""
