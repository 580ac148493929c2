"""`python -m tools` is `pillsight`, for callers that know the interpreter and not its scripts folder."""

from tools.cli import main

if __name__ == "__main__":
    main()
