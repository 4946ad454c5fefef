"""asyncua's server, under the orders of `tests.support.plc.Plc`."""

import asyncio
import json
import logging
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua import Server, ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.crypto.uacrypto import der_from_x509
from asyncua.server.internal_session import InternalSession

DECOY = 77


def say(**line):
    print(json.dumps(line, default=str), flush=True)


def variant(value, type):
    if value is None:
        return ua.Variant()
    if isinstance(value, str) and type != "String":
        value = datetime.fromisoformat(value) if type == "DateTime" else float(value)
    return ua.Variant(value, ua.VariantType[type])


class Logins:
    def __init__(self, users):
        self.users = users

    def get_user(self, _server, username=None, password=None, certificate=None):
        is_known = not self.users or (password and self.users.get(username) == password)
        return User(role=UserRole.User) if is_known else None


class Plc:
    async def start(
        self, port, tags, users=None, swapped=False, max_sessions=1000, clock_offset=0, **options
    ):
        self.server = server = Server(user_manager=Logins(users))
        await server.init()
        server.set_endpoint(f"opc.tcp://127.0.0.1:{port}")
        await self._secure(**options)
        InternalSession.max_connections = max_sessions
        order = ["urn:other", "urn:plc"] if swapped else ["urn:plc", "urn:other"]
        indexes = {uri: await server.register_namespace(uri) for uri in order}
        self.index, self.decoy_index, self.tags = indexes["urn:plc"], indexes["urn:other"], {}
        self.folders = {i: await server.nodes.objects.add_folder(i, f"Area{i}") for i in indexes.values()}
        for tag in tags:
            await self.add(**tag)
        await self._watch_requests(**options)
        server.disable_clock()
        server.set_attribute_value_callback(
            ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime),
            lambda *_: ua.DataValue(datetime.now(UTC) + timedelta(seconds=clock_offset)),
        )
        await server.start()

    async def _secure(self, certificate=None, private_key=None, trusted=None, **_):
        if not certificate:
            self.server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
            return

        async def accept_only_trusted(shown, _description):
            if der_from_x509(shown) != Path(trusted).read_bytes():
                raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)

        await self.server.load_certificate(certificate)
        await self.server.load_private_key(private_key)
        self.server.set_security_policy([p for p in ua.SecurityPolicyType if p.name.endswith("AndEncrypt")])
        self.server.set_certificate_validator(accept_only_trusted)

    async def _watch_requests(self, max_nodes=0, hide_limits=False, **_):
        for service in ("Read", "Write"):
            limit = getattr(ua.ObjectIds, f"Server_ServerCapabilities_OperationLimits_MaxNodesPer{service}")
            stated = ua.DataValue(variant(0 if hide_limits else max_nodes, "UInt32"))
            await self.server.write_attribute_value(ua.NodeId(limit), stated)
        attributes = self.server.iserver.attribute_service
        read, write = attributes.read, attributes.write

        def within_limit(nodes):
            if 0 < max_nodes < len(nodes):
                raise ServiceError(ua.StatusCodes.BadTooManyOperations)

        def limited_read(parameters, *user, **named):
            within_limit(parameters.NodesToRead)
            return read(parameters, *user, **named)

        async def logged_write(parameters, user):
            within_limit(parameters.NodesToWrite)
            statuses = await write(parameters, user)
            for item, status in zip(parameters.NodesToWrite, statuses, strict=True):
                if user.role != UserRole.Admin:
                    entry = {"name": item.NodeId.Identifier, "value": item.Value.Value.Value}
                    entry |= {"type": item.Value.Value.VariantType.name, "accepted": status.is_good()}
                    entry |= {"decoy": item.NodeId.NamespaceIndex != self.index}
                    # The encoding mask is not kept, and an absent status reads as Good.
                    say(
                        write=entry | {"bare": not (item.Value.SourceTimestamp or item.Value.ServerTimestamp)}
                    )
            return statuses

        attributes.read, attributes.write = limited_read, logged_write

    async def add(self, name, type, value, writable, **rest):
        self.tags[name] = {"name": name, "type": type, "value": value, "writable": writable}
        for index, initial in (
            (self.index, variant(value, type)),
            (self.decoy_index, variant(DECOY, "Double")),
        ):
            title = ua.QualifiedName(name if index == self.index else "Spare", index)
            node = await self.folders[index].add_variable(ua.NodeId(name, index), title, initial)
            await node.set_writable(writable)
        await self.set(name, type, value, **rest)

    async def remove(self, name):
        del self.tags[name]
        await self.server.delete_nodes([self.server.get_node(ua.NodeId(name, i)) for i in self.folders])

    async def set(self, name, type, value, status="Good", age=0, **_):
        self.tags[name]["value"] = value
        code = ua.StatusCode(getattr(ua.StatusCodes, status))
        stamp = datetime.now(UTC) - timedelta(seconds=age)
        # Set directly: a write would blank the value of a Bad status, and refuse null.
        attributes = self.server.iserver.aspace[ua.NodeId(name, self.index)].attributes
        attributes[ua.AttributeIds.Value].value = ua.DataValue(variant(value, type), code, stamp)

    async def get(self, name):
        return self.server.read_attribute_value(ua.NodeId(name, self.index)).Value.Value

    async def access(self, name, writable, **_):
        self.tags[name]["writable"] = writable
        await self.server.get_node(ua.NodeId(name, self.index)).set_writable(writable)

    async def swap(self):
        tags = list(self.tags.values())
        for tag in tags:
            await self.remove(tag["name"])
        table = await self.server.get_namespace_array()
        self.index, self.decoy_index = self.decoy_index, self.index
        table[self.index], table[self.decoy_index] = "urn:plc", "urn:other"
        await self.server.nodes.namespace_array.write_value(table)
        for tag in tags:
            await self.add(**tag)

    async def sessions(self):
        return InternalSession._current_connections


async def main():
    logging.disable(logging.WARNING)
    plc = Plc()
    while line := await asyncio.to_thread(sys.stdin.readline):
        details = json.loads(line)
        say(answer=await getattr(plc, details.pop("order"))(**details))


if __name__ == "__main__":
    asyncio.run(main())
