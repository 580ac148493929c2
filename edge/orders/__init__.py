"""What each pouch must hold: orders files, the order book, strips and reviews."""
