"""What both kinds of link need from a TCP connection."""

import contextlib
import os
import socket
import ssl
import struct

from trimtab.times import format_duration

FIRST_PAUSE = 0.1  # seconds between attempts to connect; it doubles up to the longest
LONGEST_PAUSE = 1.0
PAUSE_AFTER_REFUSED_LOGIN = 4.0  # hasty retries would fill the peer's security log


def discard_unsent(connection: socket.socket) -> None:
    """Without this, the kernel would deliver a closed socket's old values once the network heals."""
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def describe_network_fault(error: Exception, timeout: int) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer within {format_duration(timeout)}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')}); check `ca` and `host`"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}); check `port`, `security` and `certificate`"
    if isinstance(error, socket.gaierror):
        return "its name is not known; check the address"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return str(error) or type(error).__name__
