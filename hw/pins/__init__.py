"""Input and output pins, behind one seam."""
