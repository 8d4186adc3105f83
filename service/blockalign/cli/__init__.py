"""The command line. Each command imports what it needs when it runs, so that --help is quick."""

from typing import Any

import click

from blockalign.cli import align, jobs, models, serve, train
from blockalign.errors import BlockalignError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one.
        except (BlockalignError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"show_default": True})
@click.version_option(package_name="blockalign")
def main() -> None:
    """Face alignment by blockwise linear regression."""


for command in (
    serve.serve,
    serve.worker,
    serve.key,
    align.align,
    align.track,
    train.train,
    train.evaluate,
    train.reproduce,
    models.models,
    jobs.jobs,
):
    main.add_command(command)
