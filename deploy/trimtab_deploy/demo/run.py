"""Sets the demo up, and takes it down."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

from trimtab.models.manifest import Recipe
from trimtab.service.clock import SteppedClock
from trimtab.service.service import Service
from trimtab.site.load import load_site
from trimtab.times import DAY, SECOND
from trimtab_deploy.demo.screen import Screen
from trimtab_deploy.demo.story import CAMPAIGN, HISTORY, KILN, SCAN, Narrator, Score, Stage
from trimtab_deploy.history_files import write_history
from trimtab_deploy.rig.broker import Broker
from trimtab_deploy.rig.control_room import TOPICS, ControlRoom
from trimtab_deploy.rig.network import HOST, free_port
from trimtab_deploy.rig.parts import started, until
from trimtab_deploy.rig.plc import Plc, url_of
from trimtab_deploy.rig.site import MODEL, SENSOR, write_site
from trimtab_training.train import train

RECIPE = Recipe(strategy="recent-error", block=7 * DAY // KILN.lab_every)
PAGE_PORT = 8080  # or any other, if it is taken


class InProcess:
    def __init__(self, service: Service) -> None:
        self.service = service

    async def start(self) -> None:
        self._task = asyncio.create_task(self.service.run())
        await until(lambda: self.service.ready.is_set() or self._task.done(), "the service")
        if self._task.done():
            self._task.result()

    async def stop(self) -> None:
        self.service.stop()
        await self._task


async def run_demo(folder: Path, days: int, speed: float, screen: Screen) -> None:
    history = KILN.record(HISTORY, SCAN)
    write_history(history, folder)
    bundle = train(history, RECIPE)
    bundle.save(folder / MODEL)
    members = ", ".join(member.id for member in bundle.manifest.members)
    screen.say(f"Trained on {HISTORY // DAY} days and {len(history.labs)} labs: members {members}.")
    narrator = Narrator(screen, bundle.manifest.members, float(history.labs.values[-1]))
    async with AsyncExitStack() as stack:
        plc, broker = await started(stack, Plc()), await started(stack, Broker())
        room, page_port = await started(stack, ControlRoom(broker.port)), free_port(PAGE_PORT)
        site = write_site(folder, plc_port=plc.port, broker_port=broker.port, page_port=page_port, scan=SCAN)
        clock = SteppedClock(KILN.start + HISTORY - SECOND)
        service = Service(load_site(site), clock)
        await started(stack, InProcess(service))
        await until(
            lambda: all(link["connected"] for link in service.site_status()["links"].values()), "the links"
        )
        screen.say()
        screen.address("Status page", f"http://{HOST}:{page_port}")
        screen.address("PLC", url_of(plc.port))
        screen.address("Broker", f"mqtt://{HOST}:{broker.port}, topic {TOPICS.prediction(SENSOR)}")
        screen.address("Try", f"trimtab status {site}")
        screen.say()
        screen.say(
            f"Watch the slag grow, until a revision removes it on day {CAMPAIGN // DAY + 1}. Ctrl-C stops."
        )
        screen.legend()
        screen.say()
        stack.callback(_sum_up, screen, narrator.score)
        await Stage(site, service, clock, plc, room, narrator).play(
            KILN.record(HISTORY + days * DAY, SCAN), speed
        )


def _sum_up(screen: Screen, score: Score) -> None:
    screen.say()
    if score.labs:
        screen.say(
            f"Mean error over {score.labs} simulated labs: {score.sensor / score.labs:.2f} % free lime. "
            f"Going by the last lab, it would have been {score.last_lab / score.labs:.2f}.",
            bold=True,
        )
    screen.say("Next, your own plant: trimtab backtest --tags FILE --labs FILE --out result")
