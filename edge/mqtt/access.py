"""What it takes to reach the broker: the credentials, and what earlier connections have shown of it."""

import ssl

from edge.config.mqtt import BrokerSettings
from edge.config.tls import client_context
from models.refusal import Refusal


class _TlsSocket(ssl.SSLSocket):
    """paho leaves a socket open if its handshake fails."""

    def do_handshake(self, block: bool = False) -> None:
        try:
            super().do_handshake(block)
        except OSError:
            self.close()
            raise


class Access:
    """The settings, with their files read. Whatever is wrong with those is refused here, and not at each connection."""

    def __init__(self, settings: BrokerSettings) -> None:
        self.settings = settings
        self.password = settings.password.get_secret_value() if settings.password else None
        self.tls = None
        self.has_mqtt_5 = False
        try:
            if settings.password_file:
                self.password = settings.password_file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            raise Refusal(f"{settings.password_file} cannot be read as text. Put the MQTT password in it.") from error
        if settings.address.tls:
            try:
                self.tls = client_context(settings.ca_file)
                self.tls.sslsocket_class = _TlsSocket
                if settings.certificate_file:  # with no password, OpenSSL would wait at a prompt for one
                    self.tls.load_cert_chain(settings.certificate_file, settings.key_file, password="")
            except OSError as error:
                files = filter(None, (settings.ca_file, settings.certificate_file, settings.key_file))
                raise Refusal(
                    f"The MQTT certificates cannot be used ({error.strerror}). "
                    f"Check that these are PEM files, with no passphrase: {', '.join(map(str, files))}"
                ) from error
