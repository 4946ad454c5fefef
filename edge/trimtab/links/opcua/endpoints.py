"""What a server shows to anyone, before any session."""

from asyncua import ua
from asyncua.crypto.uacrypto import x509_from_der
from asyncua.ua.uaerrors import UaError
from cryptography import x509

from trimtab.errors import UserError
from trimtab.links.opcua.client import Client, Identity, describe_fault
from trimtab.links.settings import OpcUaSettings


async def fetch_server_certificate(url: str) -> x509.Certificate:
    settings = OpcUaSettings.model_validate({"url": url, "security": "none"})
    try:
        endpoints = await Client(settings, Identity(settings)).connect_and_get_server_endpoints()
    except (UaError, OSError) as error:
        raise UserError(f"{url}: {describe_fault(error, settings)}") from None
    for endpoint in endpoints:
        if endpoint.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt and endpoint.ServerCertificate:
            certificate: x509.Certificate = x509_from_der(endpoint.ServerCertificate)  # type: ignore[no-untyped-call]
            return certificate
    raise UserError(
        f"{url} offers no encrypted connection. Turn on SignAndEncrypt in the server, "
        "or accept plain text with --security none."
    )
