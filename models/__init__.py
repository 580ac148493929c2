"""What a part looks like and whether it is good: arrays in, a verdict out."""
