"""Cameras: drivers that deliver frames, and the buffer that matches frames to parts."""
