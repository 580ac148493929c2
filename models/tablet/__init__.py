"""A part that lies on one of its faces, at any turn: a tablet, or a softgel that does not roll."""
