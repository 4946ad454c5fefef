"""Verified TLS for a broker."""

import ssl

from trimtab.errors import SiteError
from trimtab.links.settings import MqttSettings
from trimtab.links.state import LinkState
from trimtab.times import SECOND


def tls_context(settings: MqttSettings, state: LinkState) -> ssl.SSLContext:
    from cryptography.hazmat.primitives.serialization import Encoding

    from trimtab.links.certificates import expiry, read_certificate, read_key_pair

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # checks the chain and the host name; TLS 1.2 or later
    if settings.ca:
        authority = read_certificate(settings.ca)
        state.expiries[f"the authority's certificate {settings.ca.name}"] = expiry(authority)
        try:
            context.load_verify_locations(settings.ca)  # a PEM file may hold several
        except ssl.SSLError:
            context.load_verify_locations(cadata=authority.public_bytes(Encoding.DER))
    else:
        context.load_default_certs()
    if settings.certificate and settings.private_key:
        certificate, _ = read_key_pair(settings.certificate, settings.private_key)
        state.expiries[f"this gateway's certificate {settings.certificate.name}"] = expiry(certificate)
        try:
            context.load_cert_chain(settings.certificate, settings.private_key.path)
        except ssl.SSLError:
            raise SiteError(f"{settings.certificate}: MQTT needs this certificate in PEM form") from None
    return context


def note_broker_certificate(connection: ssl.SSLSocket, state: LinkState) -> None:
    last_day = str((connection.getpeercert() or {})["notAfter"])
    state.expiries["the broker's certificate"] = ssl.cert_time_to_seconds(last_day) * SECOND
