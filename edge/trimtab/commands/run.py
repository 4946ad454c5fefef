from pathlib import Path

import click

from trimtab.commands.site_options import site_argument

_THREAD_TURN = 0.0005  # seconds for which disk work or learning may keep a scan waiting for the interpreter


@click.command()
@site_argument
@click.option("--verbose", is_flag=True, help="Also log what the protocol libraries say.")
def command(site: Path, verbose: bool) -> None:
    """Run the service until it gets SIGTERM or Ctrl-C. SIGHUP reloads the site file."""
    import asyncio
    import gc
    import signal
    import sys

    from trimtab.service.systemd import start_logging
    from trimtab.site.load import load_site

    settings = load_site(site)
    start_logging(verbose)
    sys.setswitchinterval(_THREAD_TURN)

    from trimtab.service.service import Service

    async def serve() -> None:
        service = Service(settings)
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, service.stop)
        loop.add_signal_handler(signal.SIGINT, service.stop)
        loop.add_signal_handler(signal.SIGHUP, service.reload_soon)
        # What was loaded at the start stays for good; searching it for cycles would only delay scans.
        ready = asyncio.create_task(service.ready.wait())
        ready.add_done_callback(lambda _: gc.freeze())
        await service.run()

    asyncio.run(serve())
