import asyncio
from contextlib import suppress

from trimtab_deploy.rig.broker import Broker
from trimtab_deploy.rig.network import HOST

CONNECT = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01a"
PUBLISH = b"\x30\x04\x00\x01t1"


async def publish_until_cut_off(port, connected):
    reader, writer = await asyncio.open_connection(HOST, port)
    writer.write(CONNECT)
    await reader.readexactly(4)
    connected.set()
    with suppress(OSError):
        while not reader.at_eof():
            writer.write(PUBLISH)
            await writer.drain()
            await asyncio.sleep(0)
    writer.close()


async def test_the_broker_stops_and_drops_its_clients_while_messages_pour_in():
    broker, dropped = Broker(), 0
    for turns in range(20):
        await broker.start()
        connected = asyncio.Event()
        client = asyncio.create_task(publish_until_cut_off(broker.port, connected))
        await connected.wait()
        for _ in range(turns):  # each stop meets the reading of a message at another point
            await asyncio.sleep(0)
        done, _ = await asyncio.wait([asyncio.create_task(broker.stop()), client], timeout=20)
        assert len(done) == 2
        dropped += client.exception() is None
    assert dropped == 20
