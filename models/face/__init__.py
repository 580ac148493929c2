"""One face of a tablet, as a camera sees it at any turn: its outline and its imprint."""
