from pathlib import Path

import click

from trimtab.commands.site_options import site_argument


@click.command()
@site_argument
@click.option("--verbose", is_flag=True, help="Also log what the protocol libraries say.")
def command(site: Path, verbose: bool) -> None:
    """Run the service until it gets SIGTERM or Ctrl-C. SIGHUP reloads the site file."""
    import asyncio
    import signal

    from trimtab.service import process
    from trimtab.service.systemd import start_logging
    from trimtab.site.load import load_site

    settings = load_site(site)
    start_logging(verbose)
    process.before_start()

    from trimtab.service.service import Service

    async def serve() -> None:
        service = Service(settings)
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, service.stop)
        loop.add_signal_handler(signal.SIGINT, service.stop)
        loop.add_signal_handler(signal.SIGHUP, service.reload_soon)
        ready = asyncio.create_task(service.ready.wait())
        ready.add_done_callback(lambda _: process.after_start())
        await service.run()

    asyncio.run(serve())
