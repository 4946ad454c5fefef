"""An OPC UA server that stands in for the kiln's PLC."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from asyncua import ua
from asyncua.common.node import Node
from asyncua.server.server import Server
from asyncua.ua.object_ids import ObjectIds

from trimtab_deploy.kiln import TAGS
from trimtab_deploy.rig.network import HOST, free_port

NAMESPACE = "urn:trimtab:simulated-kiln"
# REAL, INT and DINT, as the watchdog block in the PLC takes them.
OUTPUTS = {"value": ua.VariantType.Float, "quality": ua.VariantType.Int16, "heartbeat": ua.VariantType.Int32}


def node_of(name: str) -> str:
    return f"nsu={NAMESPACE};s={name}"


def url_of(port: int) -> str:
    return f"opc.tcp://{HOST}:{port}"


class Plc:
    def __init__(self) -> None:
        self.port = free_port()
        self._server = Server()
        self._nodes: dict[str, Node] = {}

    async def start(self) -> None:
        if not self._nodes:
            await self._build()
        await self._server.start()

    async def stop(self) -> None:
        await self._server.stop()

    async def show(self, readings: Mapping[str, float], good: bool = True) -> None:
        status = ua.StatusCode("Good" if good else "BadSensorFailure")
        for tag, reading in readings.items():
            shown = ua.DataValue(ua.Variant(reading, ua.VariantType.Double), status)
            await self._server.write_attribute_value(self._nodes[tag].nodeid, shown)

    def read(self, output: str) -> Any:
        held = self._server.read_attribute_value(self._nodes[output].nodeid).Value
        return None if held is None else held.Value

    async def accept_values(self, accept: bool) -> None:
        await self._nodes["value"].set_writable(accept)

    async def _build(self) -> None:
        await self._server.init()
        self._server.set_endpoint(url_of(self.port))
        self._server.set_server_name("Simulated kiln")
        self._server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        self._server.disable_clock()  # its own does not tick again after a restart
        self._server.set_attribute_value_callback(
            self._server.get_node(ObjectIds.Server_ServerStatus_CurrentTime).nodeid,
            lambda *_: ua.DataValue(ua.Variant(datetime.now(UTC))),
        )
        namespace = await self._server.register_namespace(NAMESPACE)
        kiln = await self._server.nodes.objects.add_object(namespace, "Kiln")
        for name, kind in (dict.fromkeys(TAGS, ua.VariantType.Double) | OUTPUTS).items():
            zero = 0 if kind.name.startswith("Int") else 0.0
            self._nodes[name] = await kiln.add_variable(
                f"ns={namespace};s={name}", f"{namespace}:{name}", zero, kind
            )
            await self._nodes[name].set_writable(name in OUTPUTS)
