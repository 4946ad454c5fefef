"""Batched reads and writes in one session, with all that it has learned of the server.

Namespaces, types and limits die with the session. The namespace table is read again at the end of every
read, and just before writing, so that a table which changes under us never gives another tag's value.
"""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from typing import TypeVar

from asyncua import ua
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.object_ids import ObjectIds
from asyncua.ua.uaerrors import UaStatusCodeError

from trimtab.links.addresses import parse_node
from trimtab.links.opcua.client import Client, status_name
from trimtab.links.opcua.values import Counter, content, fit, status_fault, type_of
from trimtab.links.state import wall_clock
from trimtab.times import from_datetime

Item = TypeVar("Item")
Result = TypeVar("Result")

LARGEST_CALL = 1000  # nodes; more would hold up the event loop, and outgrow small servers' buffers
TABLE_TRUSTED_FOR = 0.1  # seconds: long enough for one scan's writes to follow its read
TOO_LARGE = {"BadTooManyOperations", "BadRequestTooLarge", "BadResponseTooLarge", "BadEncodingLimitsExceeded"}
NO_NAMESPACE = "the server does not have this node's namespace"


def request_for(node: ua.NodeId, attribute: int = AttributeIds.Value) -> ua.ReadValueId:
    return ua.ReadValueId(NodeId=node, AttributeId=attribute)


def _standard(*identifiers: int) -> list[ua.ReadValueId]:
    return [request_for(ua.NodeId(ua.Int32(identifier))) for identifier in identifiers]


_TABLE = _standard(ObjectIds.Server_NamespaceArray)
_PULSE = _standard(ObjectIds.Server_ServerStatus_State, ObjectIds.Server_ServerStatus_CurrentTime)
_LIMITS = _standard(
    ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
    ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerWrite,
    ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerBrowse,
)


class Session:
    def __init__(self, client: Client, first_meanings: dict[int, str]) -> None:
        self.client = client
        self.namespaces: list[str] = []
        # The URI that each namespace index had when first seen. It outlives the session, so that a node
        # written with `ns=` follows its namespace when the server reorders them.
        self._first_meanings = first_meanings
        self._limits = {"read": LARGEST_CALL, "write": LARGEST_CALL, "browse": LARGEST_CALL // 10}
        self._table_read_at = -math.inf
        self._requests: dict[str, ua.ReadValueId | None] = {}
        self._types: dict[str, ua.VariantType] = {}

    async def start(self) -> None:
        for service, result in zip(list(self._limits), await self.read_raw(_LIMITS), strict=True):
            if isinstance(limit := content(result), int) and limit > 0:
                self._limits[service] = min(limit, self._limits[service])

    async def pulse(self) -> int | None:
        """Raises unless the server is running. Returns its clock minus ours."""
        sent = wall_clock()
        state, clock, table = await self.read_raw(_PULSE + _TABLE)
        self._adopt(table)
        if isinstance(code := content(state), int) and code != ua.ServerState.Running:
            raise ConnectionError(f"the server's state is {ua.ServerState(code).name}")
        moment = content(clock)
        return from_datetime(moment) - (sent + wall_clock()) // 2 if isinstance(moment, datetime) else None

    def _adopt(self, table: ua.DataValue) -> None:
        if not isinstance(namespaces := content(table), list):
            raise ConnectionError("the server does not show its namespaces")
        self._table_read_at = time.monotonic()
        if namespaces != self.namespaces:
            self.namespaces, self._requests, self._types = namespaces, {}, {}

    def _request(self, node: str) -> ua.ReadValueId | None:
        if node not in self._requests:
            namespace, identifier = parse_node(node)
            if isinstance(namespace, int) and namespace < len(self.namespaces):
                namespace = self._first_meanings.setdefault(namespace, self.namespaces[namespace])
            self._requests[node] = None
            if isinstance(namespace, str) and namespace in self.namespaces:
                index = self.namespaces.index(namespace)
                self._requests[node] = request_for(ua.NodeId(identifier, index))  # type: ignore[arg-type]
        return self._requests[node]

    def node_id(self, node: str) -> ua.NodeId | None:
        request = self._request(node)
        return request.NodeId if request else None

    async def in_chunks(
        self, service: str, call: Callable[[list[Item]], Awaitable[list[Result]]], items: list[Item]
    ) -> list[Result]:
        results: list[Result] = []
        while chunk := items[len(results) : len(results) + self._limits[service]]:
            try:
                answers = await call(chunk)
            except UaStatusCodeError as error:
                # Some servers have a limit that they do not state. Such a call was refused whole.
                if status_name(error) not in TOO_LARGE or len(chunk) == 1:
                    raise
                self._limits[service] = len(chunk) // 2
                continue
            if len(answers) != len(chunk):
                raise ConnectionError(f"the server gave {len(answers)} answers for {len(chunk)} nodes")
            results += answers
        return results

    async def read_raw(self, requests: list[ua.ReadValueId], stamped: bool = False) -> list[ua.DataValue]:
        stamps = ua.TimestampsToReturn.Source if stamped else ua.TimestampsToReturn.Neither

        def call(chunk: list[ua.ReadValueId]) -> Awaitable[list[ua.DataValue]]:
            return self.client.uaclient.session.read(
                ua.ReadParameters(TimestampsToReturn=stamps, NodesToRead=chunk)
            )

        return await self.in_chunks("read", call, requests)

    async def read(
        self, nodes: Sequence[str], attribute: int = AttributeIds.Value, stamped: bool = False
    ) -> list[ua.DataValue | str]:
        while True:
            namespaces, requests = self.namespaces, [self._request(node) for node in nodes]
            known = [request for request in requests if request]
            if attribute != AttributeIds.Value:
                known = [request_for(request.NodeId, attribute) for request in known]
            *results, table = await self.read_raw(known + _TABLE, stamped)
            self._adopt(table)
            if self.namespaces is namespaces:
                answers = iter(results)
                return [next(answers) if request else NO_NAMESPACE for request in requests]

    async def types(self, nodes: Sequence[str]) -> list[ua.VariantType | str]:
        declared, values = await self.read(nodes, AttributeIds.DataType), await self.read(nodes)
        return [
            NO_NAMESPACE if isinstance(kind, str) or isinstance(value, str) else type_of(kind, value)
            for kind, value in zip(declared, values, strict=True)
        ]

    async def write(self, items: Sequence[tuple[str, float | Counter]]) -> list[str | None]:
        if time.monotonic() - self._table_read_at > TABLE_TRUSTED_FOR:
            await self.read([])
        types: dict[str, ua.VariantType | str] = {node: self._types.get(node, "") for node, _ in items}
        if unknown := [node for node, kind in types.items() if isinstance(kind, str)]:
            types.update(zip(unknown, await self.types(unknown), strict=True))
        prepared = [self._prepare(node, value, types[node]) for node, value in items]

        def call(chunk: list[ua.WriteValue]) -> Awaitable[list[ua.StatusCode]]:
            return self.client.uaclient.session.write(ua.WriteParameters(NodesToWrite=chunk))

        sent = [write for write in prepared if not isinstance(write, str)]
        statuses = iter(await self.in_chunks("write", call, sent))
        faults = [write if isinstance(write, str) else status_fault(next(statuses)) for write in prepared]
        for (node, _), fault in zip(items, faults, strict=True):
            if fault is None and not isinstance(kind := types[node], str):
                self._types[node] = kind
            else:
                self._types.pop(node, None)  # its type may have changed: ask again before the next write
        return faults

    def _prepare(self, node: str, value: float | Counter, kind: ua.VariantType | str) -> ua.WriteValue | str:
        if isinstance(kind, str):
            return kind
        if isinstance(number := fit(value, kind), str):
            return number
        if (node_id := self.node_id(node)) is None:
            return NO_NAMESPACE
        # Many PLCs refuse a write that carries a status or a timestamp.
        bare = ua.DataValue(ua.Variant(number, kind), StatusCode=None)
        return ua.WriteValue(NodeId=node_id, AttributeId=AttributeIds.Value, Value=bare)
