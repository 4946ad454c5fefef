"""The site file's `mqtt:` and `opcua:` entries. Whatever is unsafe must be asked for by name."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from trimtab.errors import SiteError
from trimtab.links.addresses import check_node, check_sparkplug_name, check_sparkplug_path, check_topic
from trimtab.site.fields import Duration, Port, Section, SitePath
from trimtab.times import SECOND


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_url(url: str) -> str:
    if "@" in url:
        raise ValueError("a login does not belong in the address; use `username` and `password`")
    parts = urlsplit(url)
    if parts.scheme != "opc.tcp" or not parts.hostname or parts.port == 0:
        raise ValueError("this is not an OPC UA address; write it like opc.tcp://plc1:4840")
    return url if parts.port else parts._replace(netloc=f"{parts.netloc.rstrip(':')}:4840").geturl()


def _check_host(host: str) -> str:
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[\da-fA-F.]*:[\da-fA-F.]*:[\w:.%]*", host):
        raise ValueError("write only the broker's name or IP address here; its port goes in `port`")
    return host


NodeText = Annotated[str, AfterValidator(check_node)]
TopicText = Annotated[str, AfterValidator(check_topic)]
SparkplugPath = Annotated[str, AfterValidator(check_sparkplug_path)]
SparkplugName = Annotated[str, AfterValidator(check_sparkplug_name)]


class MqttSource(NamedTuple):
    topic: str
    field: str | None = None


class SparkplugSource(NamedTuple):
    path: str  # group/node, or group/node/device
    metric: str


class Secret(Section):
    """Where a secret is kept. The secret itself is never part of the settings."""

    file: SitePath | None = None
    """A file that holds it."""
    credential: str | None = Field(None, pattern=r"^[\w.-]+$")
    """The name of a systemd credential (LoadCredential=) that holds it."""

    @model_validator(mode="before")
    @classmethod
    def _names_one_place(cls, entry: object) -> object:
        if not isinstance(entry, dict) or sum(place is not None for place in entry.values()) != 1:
            raise ValueError("secrets stay out of the site file; write {file: PATH} or {credential: NAME}")
        return entry

    @property
    def path(self) -> Path:
        if self.file:
            return self.file
        # Outside the unit, as for `trimtab check`, look where systemd itself finds credentials.
        return Path(os.environ.get("CREDENTIALS_DIRECTORY", "/etc/credstore")) / str(self.credential)

    def read(self) -> str:
        try:
            text = self.path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise SiteError(f"{self.path}: cannot read this secret: {error.strerror}") from None
        except UnicodeError:
            raise SiteError(f"{self.path}: cannot read this secret; save it as UTF-8 text") from None
        if not text.strip():
            raise SiteError(f"{self.path}: this file is empty; put the secret in it")
        return re.sub(r"\n\s*\Z", "", text)  # spaces on its own line may be part of a password


class LinkSettings(Section):
    username: str | None = None
    """The login name."""
    password: Secret | None = None
    """The login's password: {file: PATH} or {credential: NAME}."""
    password_in_clear: bool = False
    """Allows a password on a connection that is not encrypted."""
    certificate: SitePath | None = None
    """This gateway's own certificate."""
    private_key: Secret | None = None
    """That certificate's key, in PEM form: {file: PATH} or {credential: NAME}."""
    timeout: Duration = Field(3 * SECOND, json_schema_extra={"default": "3s"})
    """A peer that is silent for this long counts as lost."""

    @property
    def encrypted(self) -> bool:
        raise NotImplementedError

    @model_validator(mode="after")
    def _login_is_whole_and_safe(self) -> Self:
        if self.password and not self.username:
            raise ValueError("`password` needs a `username`")
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("`certificate` and `private_key` go together; give both")
        if self.password and not self.encrypted and not self.password_in_clear:
            raise ValueError(
                "the password would travel unencrypted; turn `security` on, "
                "or accept that with `password_in_clear: true`"
            )
        return self


class SparkplugSettings(Section):
    group: SparkplugName
    """The Sparkplug group that this gateway joins."""
    node: SparkplugName | None = None
    """Its edge node id; by default the site's name."""


class MqttSettings(LinkSettings):
    host: Annotated[str, AfterValidator(_check_host)] = "127.0.0.1"
    """The broker's name or IP address."""
    port: Port | None = None
    """By default 8883 with TLS, 1883 without."""
    security: Literal["tls", "none"] | None = None
    """By default TLS, except to a broker on this machine when no certificate is named."""
    ca: SitePath | None = None
    """The authority that signed the broker's certificate; by default those that the system trusts."""
    protocol: Literal["auto", "5", 5, "3.1.1"] = "auto"
    """`auto` tries MQTT 5, then 3.1.1."""
    client_id: str | None = Field(None, min_length=1)
    """By default trimtab-SITE. The connections for labs and Sparkplug add a suffix."""
    max_payload: int = Field(256 * 1024, ge=1024)
    """Bytes; a larger message is refused."""
    max_rate: int = Field(20_000, ge=1)
    """Messages a second on one topic; the rest are dropped."""
    sparkplug: SparkplugSettings | None = None
    """Also publishes the predictions as a Sparkplug B edge node."""

    @property
    def encrypted(self) -> bool:
        if self.security:
            return self.security == "tls"
        return bool(self.ca or self.certificate) or not is_loopback(self.host)

    @property
    def tcp_port(self) -> int:
        return self.port or (8883 if self.encrypted else 1883)

    @property
    def address(self) -> str:
        return f"{'mqtts' if self.encrypted else 'mqtt'}://{self.host}:{self.tcp_port}"

    @model_validator(mode="after")
    def _security_is_meant(self) -> Self:
        if self.security == "none" and (self.ca or self.certificate):
            raise ValueError("`security: none` uses no certificates; remove them, or write `security: tls`")
        if self.security is None and self.port == 1883 and self.encrypted:
            raise ValueError(
                "port 1883 is for plain text, and this link would use TLS; "
                "use the broker's TLS port (usually 8883), or accept plain text with `security: none`"
            )
        return self


class OpcUaSettings(LinkSettings):
    url: Annotated[str, AfterValidator(check_url)]
    """The server's address, such as opc.tcp://plc1:4840."""
    security: Literal["sign-and-encrypt", "none"] = "sign-and-encrypt"
    """`none` is plain text, and the server is not checked."""
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = "Basic256Sha256"
    """The security policy, as the server offers it."""
    server_certificate: SitePath | None = None
    """The server's certificate. A server that shows any other is refused."""

    @property
    def encrypted(self) -> bool:
        return self.security != "none"

    @model_validator(mode="after")
    def _security_is_whole(self) -> Self:
        if self.encrypted and not (self.certificate and self.server_certificate):
            raise ValueError(
                "an encrypted link needs `certificate`, `private_key` and `server_certificate` "
                "(`trimtab certificate --server URL` makes them); or accept plain text with `security: none`"
            )
        if not self.encrypted and (self.certificate or self.server_certificate):
            raise ValueError("`security: none` uses no certificates; remove them, or remove `security`")
        return self
