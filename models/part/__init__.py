"""What capsules and tablets share: finding the part, its surface and gauges, and grading what is wrong."""
