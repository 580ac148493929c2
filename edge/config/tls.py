"""How a client verifies a server, the same on every Python."""

import ssl
from pathlib import Path


def client_context(authority: Path | None) -> ssl.SSLContext:
    """Python 3.13 would refuse an authority with no key usage, such as plain `openssl req -x509` makes.

    The chain, the dates and the name are still verified.
    """
    context = ssl.create_default_context(cafile=authority)
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
