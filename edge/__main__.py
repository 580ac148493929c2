"""`python -m edge` is `pillsight-station`, for callers that know the interpreter and not its scripts folder."""

from edge.cli import main

if __name__ == "__main__":
    main()
