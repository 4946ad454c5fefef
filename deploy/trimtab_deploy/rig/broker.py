"""An embedded MQTT broker.

Its clients reach it through a cable, which is cut first when it stops. By itself, amqtt goes on taking new
clients as it shuts down, and waits for ever on one whose message arrives at that moment.
"""

from contextlib import AsyncExitStack

from amqtt.broker import Broker as Amqtt

from trimtab_deploy.rig.network import HOST, Cable, free_port
from trimtab_deploy.rig.parts import started


class Broker:
    def __init__(self) -> None:
        self.port = free_port()
        self._running = AsyncExitStack()

    async def start(self) -> None:
        """It starts empty each time: sessions and retained messages are gone."""
        own_port = free_port()
        listener = {"type": "tcp", "bind": f"{HOST}:{own_port}"}
        anyone = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        broker = Amqtt({"listeners": {"default": listener}, "plugins": anyone})
        await broker.start()
        self._running.push_async_callback(broker.shutdown)
        await started(self._running, Cable(own_port, self.port))

    async def stop(self) -> None:
        await self._running.aclose()
