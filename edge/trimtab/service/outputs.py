"""Connects sensors to the PLCs that they write to, and leaves quality 0 behind wherever that ends."""

import asyncio
from collections.abc import Iterable
from functools import partial

from trimtab.service.host import Host
from trimtab.service.limiter import Limiter
from trimtab.service.plc_writer import Outlet, PlcWriter
from trimtab.service.scanning import period_of
from trimtab.service.sensor import Output, Sensor
from trimtab.service.tasks import Tasks
from trimtab.site.settings import Site, WriteSettings


def _nodes(write: WriteSettings | None) -> tuple[str, ...] | None:
    return (write.opcua, write.value, write.quality, write.heartbeat) if write else None


class Outputs:
    def __init__(self, host: Host, tasks: Tasks) -> None:
        self._host, self._tasks = host, tasks
        self._writers: dict[str, PlcWriter] = {}

    async def release(self, sensors: Iterable[Sensor], site: Site | None) -> None:
        """Ends each output that the next site file does not carry on; with None, all of them."""
        for sensor in sensors:
            if output := sensor.output:
                nodes, settings = output.outlet.nodes, site and site.sensors.get(sensor.name)
                same_server = site and site.opcua.get(nodes.opcua) == output.writer.link.settings
                if not (same_server and settings and _nodes(settings.plc) == _nodes(nodes)):
                    output.writer.retire(output.outlet)
                    sensor.left_in_plc, sensor.output = sensor.written(), None
        await self.done()

    async def done(self) -> None:
        await asyncio.gather(*(writer.done() for writer in self._writers.values()))

    def connect(self, sensors: Iterable[Sensor]) -> None:
        links = self._host.links.opcua
        for server in [
            server for server, writer in self._writers.items() if links.get(server) is not writer.link
        ]:
            del self._writers[server]
            self._tasks.cancel(f"write {server}")
        for sensor in sensors:
            if write := sensor.settings.plc:
                self._connect(sensor, write)

    def _connect(self, sensor: Sensor, write: WriteSettings) -> None:
        if write.opcua not in self._writers:
            self._writers[write.opcua] = PlcWriter(self._host.links.opcua[write.opcua])
            self._tasks.start(f"write {write.opcua}", self._writers[write.opcua].run())
        limiter = partial(Limiter, write, period_of(sensor))
        if sensor.output:  # the same nodes, perhaps with other limits
            outlet, published = sensor.output.outlet, sensor.output.limiter.last
            outlet.nodes, outlet.limiter = write, limiter(outlet.limiter.last)
        else:
            published = sensor.left_in_plc
            outlet = Outlet(write, limiter(published), partial(self._host.event, sensor.name))
        sensor.output = Output(outlet, self._writers[write.opcua], limiter(published))
