"""One attempt at a session with an OPC UA server. A client is never used again after a fault.

asyncua's own reconnection can report "connected" while it delivers another tag's value, so it stays off.
"""

import asyncio
import contextlib
import logging
import socket

from asyncua import ua
from asyncua.client.client import Client as LibraryClient
from asyncua.crypto import security_policies
from asyncua.ua.uaerrors import UaError, UaStatusCodeError

from trimtab.errors import SiteError
from trimtab.links.certificates import application_uri, expiry, read_certificate, read_key_pair
from trimtab.links.network import describe_network_fault, discard_unsent
from trimtab.links.settings import OpcUaSettings
from trimtab.times import SECOND

# asyncua logs every failed attempt, and at debug level whole requests, logins included.
logging.getLogger("asyncua.client").setLevel(logging.CRITICAL + 1)
logging.getLogger("asyncua.uaprotocol").setLevel(logging.CRITICAL + 1)

SESSION_TIMEOUT = 30 * SECOND  # small PLCs have few sessions, and must get an abandoned one back soon

_CHECK_LOGIN = "check `username` and `password`"
_TRUST_US = "add this gateway's certificate to its trusted clients, and check `server_certificate`"
_REMEDIES = {
    "BadUserAccessDenied": _CHECK_LOGIN,
    "BadIdentityTokenRejected": _CHECK_LOGIN,
    "BadIdentityTokenInvalid": _CHECK_LOGIN,
    "BadSecurityChecksFailed": _TRUST_US,
    "BadCertificateUntrusted": _TRUST_US,
    "BadCertificateInvalid": _TRUST_US,
    "BadCertificateTimeInvalid": "check its clock, and the dates of this gateway's certificate",
    "BadSecurityPolicyRejected": "check `security` and `policy`",
    "BadSecurityModeRejected": "check `security` and `policy`",
}


def status_name(error: UaStatusCodeError) -> str:
    return str(ua.StatusCode(error.code).name)


def is_refused_login(error: Exception) -> bool:
    return isinstance(error, UaStatusCodeError) and status_name(error) in _REMEDIES


def describe_fault(error: Exception, settings: OpcUaSettings) -> str:
    if isinstance(error, UaStatusCodeError):
        name = status_name(error)
        return f"the server answered {name}" + (f"; {_REMEDIES[name]}" if name in _REMEDIES else "")
    if isinstance(error, UaError) and str(error).startswith("No matching endpoints"):
        return "the server does not offer this kind of connection; check `security` and `policy`"
    return describe_network_fault(error, settings.timeout)


class Identity:
    """The secrets and certificates that the settings name, read once."""

    def __init__(self, settings: OpcUaSettings) -> None:
        self.password = settings.password.read() if settings.password else None
        self.uri = f"urn:{socket.gethostname()}:trimtab"
        self.expiries: dict[str, int] = {}
        self._settings = settings
        self._keys = None
        if settings.certificate and settings.private_key and settings.server_certificate:
            certificate, key = read_key_pair(settings.certificate, settings.private_key)
            server = read_certificate(settings.server_certificate)
            if not (uri := application_uri(certificate)):
                raise SiteError(
                    f"{settings.certificate}: OPC UA needs a URI among a certificate's alternative names; "
                    "`trimtab certificate` makes one that has it"
                )
            self.uri, self._keys = uri, (server, certificate, key)
            self.expiries = {
                f"this gateway's certificate {settings.certificate.name}": expiry(certificate),
                f"the server's certificate {settings.server_certificate.name}": expiry(server),
            }

    def policy(self) -> security_policies.SecurityPolicy:
        """Encrypts to the named server certificate, so that no other server can even answer."""
        if self._keys is None:
            return security_policies.SecurityPolicyNone()  # type: ignore[no-untyped-call]
        kind = getattr(security_policies, f"SecurityPolicy{self._settings.policy}")
        policy: security_policies.SecurityPolicy = kind(*self._keys, ua.MessageSecurityMode.SignAndEncrypt)
        return policy


class Client(LibraryClient):
    def __init__(self, settings: OpcUaSettings, identity: Identity) -> None:
        super().__init__(settings.url, timeout=settings.timeout / SECOND)
        self.name = self.description = "trimtab"
        self.product_uri = "urn:trimtab"
        self.application_uri = identity.uri
        self.session_timeout = max(SESSION_TIMEOUT, 2 * settings.timeout)
        self.security_policy = identity.policy()  # type: ignore[assignment]
        self.uaclient.set_security(self.security_policy)
        self._settings = settings
        self._username, self._password = settings.username, identity.password
        self.token: ua.NodeId | None = None  # set while the server may hold a session of ours

    async def open(self, predecessor: "Client | None" = None) -> None:
        await self.connect_socket()
        if not self.uaclient.protocol or self.uaclient.protocol.is_closed:  # asyncua would wait in vain
            raise ConnectionError("the server hung up")
        await self.send_hello()
        try:
            await self.open_secure_channel()
        except (ConnectionError, TimeoutError, UaStatusCodeError, AssertionError) as error:
            if is_refused_login(error):
                raise
            # On a handshake that they cannot decrypt or do not trust, servers hang up, say nothing, or
            # answer with a fault of a kind on which asyncua's own assertion fails.
            remedy = _TRUST_US if self._settings.encrypted else "check `security`"
            cause = "refused" if isinstance(error, AssertionError) else describe_fault(error, self._settings)
            raise ConnectionError(f"the server opened no channel ({cause}); {remedy}") from None
        if predecessor:
            await self._close_abandoned_session(predecessor)
        await self.create_session()
        self.token = self.uaclient.session.authentication_token
        await self.activate_session(self._username, self._password)
        self._start_renew_loop()

    async def _close_abandoned_session(self, predecessor: "Client") -> None:
        """Takes over the session that a broken connection left (Part 4, 6.7), so that none pile up.

        It is not used further: some servers still end it when they give up on the old connection.
        """
        # Forgotten before the attempt: a server that hangs up on an unknown token must not see it for ever.
        token, predecessor.token = predecessor.token, None
        if token is None:
            return
        session, pinned = self.uaclient.session, self.security_policy.peer_certificate
        session.restore_authentication_token(token)
        self._server_nonce, self._policy_ids = predecessor._server_nonce, predecessor._policy_ids
        self.security_policy.peer_certificate = predecessor.security_policy.peer_certificate
        with contextlib.suppress(UaStatusCodeError):  # it has expired, or the server has restarted
            await self.activate_session(self._username, self._password)
            await session.close_session(delete_subscriptions=True)
        session.reset_authentication_token()
        self.security_policy.peer_certificate = pinned

    async def close(self) -> None:
        """Gives the session back, if the server still answers."""
        try:
            with contextlib.suppress(UaError, OSError):
                async with asyncio.timeout(1):
                    if self.token:
                        await self.close_session()
                        self.token = None
                    await self.close_secure_channel()
        finally:
            self.abort()

    def abort(self) -> None:
        if self._renew_channel_task:
            self._renew_channel_task.cancel()
        if self.uaclient.protocol and (transport := self.uaclient.protocol.transport):
            discard_unsent(transport.get_extra_info("socket"))
            transport.abort()
