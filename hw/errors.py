"""The error that devices give."""


class HardwareError(Exception):
    """A camera or a pin cannot be used. The message gives cause and remedy."""
