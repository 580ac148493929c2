"""What a board, its devices and its broker are like, and what to change."""
