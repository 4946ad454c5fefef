"""What a server has: its variables, with their types, access and present values."""

from collections.abc import Awaitable, Sequence
from typing import NamedTuple

from asyncua import ua
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.object_ids import ObjectIds

from trimtab.errors import UserError
from trimtab.links.addresses import NodeAddress, format_node
from trimtab.links.opcua.session import Session
from trimtab.links.opcua.values import WHOLE_RANGES, content, number_in, status_fault

MAX_NODES = 200_000
_OBJECTS = ua.NodeId(ua.Int32(ObjectIds.ObjectsFolder))
_HIERARCHY = ua.NodeId(ua.Int32(ObjectIds.HierarchicalReferences))
_PROPERTY = ua.NodeId(ua.Int32(ObjectIds.HasProperty))
_MAY_WRITE = 0b10  # the bit in UserAccessLevel


class Variable(NamedTuple):
    node: str
    path: str  # the names of its folders and its own, joined by /
    type: str | None  # None: there is no such node
    writable: bool
    value: float | None
    fault: str | None  # why it has no value

    @property
    def is_numeric(self) -> bool:
        return (
            self.type is not None
            and self.type in ua.VariantType.__members__
            and (ua.VariantType[self.type] in WHOLE_RANGES)
        )


async def find_variables(session: Session, under: str | None = None) -> dict[str, str]:
    """Each variable's path, by its node. The server's own diagnostics are left out."""
    root = session.node_id(under) if under else _OBJECTS
    if root is None:
        raise UserError(f"The server does not have the namespace of {under}.")
    found: dict[str, str] = {}
    seen, level = {root}, {root: ""}
    while level:
        parents, level = level, {}
        for path, references in zip(parents.values(), await _children(session, list(parents)), strict=True):
            for child in references:
                node = ua.NodeId(child.NodeId.Identifier, child.NodeId.NamespaceIndex)
                if node in seen or node.NamespaceIndex == 0 or child.ReferenceTypeId == _PROPERTY:
                    continue
                seen.add(node)
                level[node] = f"{path}/{child.BrowseName.Name}".removeprefix("/")
                if child.NodeClass == ua.NodeClass.Variable:
                    address = NodeAddress(session.namespaces[node.NamespaceIndex], node.Identifier)
                    found[format_node(address)] = level[node]
        if len(seen) > MAX_NODES:
            raise UserError(f"The server has over {MAX_NODES} nodes; choose a folder with --under NODE.")
    return dict(sorted(found.items(), key=lambda entry: entry[1]))


async def _children(session: Session, nodes: list[ua.NodeId]) -> list[list[ua.ReferenceDescription]]:
    services = session.client.uaclient.session

    def browse(chunk: list[ua.NodeId]) -> Awaitable[list[ua.BrowseResult]]:
        wanted = [
            ua.BrowseDescription(
                NodeId=node,
                ReferenceTypeId=_HIERARCHY,
                IncludeSubtypes=True,
                NodeClassMask=ua.UInt32(ua.NodeClass.Object | ua.NodeClass.Variable),
                ResultMask=ua.UInt32(ua.BrowseResultMask.All),
            )
            for node in chunk
        ]
        return services.browse(ua.BrowseParameters(NodesToBrowse=wanted))

    async def finish(result: ua.BrowseResult) -> list[ua.ReferenceDescription]:
        references = list(result.References or ())
        while result.ContinuationPoint:
            rest = ua.BrowseNextParameters(False, [result.ContinuationPoint])
            (result,) = await services.browse_next(rest)
            references += result.References or ()
        return references

    results = await session.in_chunks("browse", browse, nodes)
    children = [await finish(result) for result in results]
    for index, result in enumerate(results):
        # A small server can keep its place in only a few long lists at once.
        if result.StatusCode.name == "BadNoContinuationPoints":
            children[index] = await finish((await browse([nodes[index]]))[0])
    return children


async def describe(session: Session, nodes: Sequence[str], paths: Sequence[str] = ()) -> list[Variable]:
    kinds, values = await session.types(nodes), await session.read(nodes)
    levels = await session.read(nodes, AttributeIds.UserAccessLevel)
    variables = []
    for node, path, kind, value, level in zip(nodes, paths or nodes, kinds, values, levels, strict=True):
        if isinstance(kind, str) or isinstance(value, str) or isinstance(level, str):
            variables.append(Variable(node, path, None, False, None, str(kind)))
            continue
        access, number = None if status_fault(level.StatusCode) else content(level), number_in(value)
        type_name = kind.name + ("[]" if isinstance(content(value), list) else "")
        writable = isinstance(access, int) and bool(access & _MAY_WRITE)
        reading = (None, number) if isinstance(number, str) else (number, None)
        variables.append(Variable(node, path, type_name, writable, *reading))
    return variables
