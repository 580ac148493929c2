"""The error that people see."""


class Refusal(Exception):
    """Input that cannot be used, or an action that cannot be taken now. The message gives cause and remedy."""
