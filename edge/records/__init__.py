"""What the station keeps."""
