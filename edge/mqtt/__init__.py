"""What the station tells the plant."""
