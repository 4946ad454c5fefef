"""An embedded MQTT broker."""

from amqtt.broker import Broker as Amqtt

from trimtab_deploy.rig.network import HOST, free_port


class Broker:
    def __init__(self) -> None:
        self.port = free_port()
        self._running: Amqtt | None = None

    async def start(self) -> None:
        """It starts empty each time: sessions and retained messages are gone."""
        listener = {"type": "tcp", "bind": f"{HOST}:{self.port}"}
        anyone = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        broker = Amqtt({"listeners": {"default": listener}, "plugins": anyone})
        await broker.start()
        self._running = broker

    async def stop(self) -> None:
        if broker := self._running:
            self._running = None
            await broker.shutdown()
