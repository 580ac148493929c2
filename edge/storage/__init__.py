"""The data folder as a whole: opening its records, backing it up, and its recipe files."""
