"""Options that several commands take, and the objects that they name."""

from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from blockalign.alignment.aligner import Aligner
    from blockalign.client.blocking import Client
    from blockalign.settings import Settings
    from blockalign.store.models import ModelStore

EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

data_dir_option = click.option("--data-dir", type=FOLDER, help="Holds models, jobs and the key.")
url_option = click.option("--url", envvar="BLOCKALIGN_URL", help="Of a running service.")
model_option = click.option("--model", help="A name or an .npz file. By default the active model.")


def settings(**flags: Any) -> "Settings":
    """Flags that were given, over the environment."""
    from pydantic import ValidationError

    from blockalign.schemas.base import explain
    from blockalign.settings import Settings

    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise click.ClickException(f"A setting is wrong. {explain(error.errors())}") from None


def store(data_dir: Path | None) -> "ModelStore":
    from blockalign.store.models import ModelStore

    return ModelStore(settings(data_dir=data_dir).data_dir)


def aligner(model: str | None, data_dir: Path | None) -> "Aligner":
    import cv2

    from blockalign.alignment.aligner import Aligner

    cv2.setNumThreads(1)  # Parallelism comes from photos.
    models = store(data_dir)
    return Aligner.load(model or models.active(), models.data_dir)


def client(url: str | None, data_dir: Path | None) -> "Client":
    from blockalign.client.blocking import Client
    from blockalign.client.policy import is_loopback
    from blockalign.store.key import api_key

    local = settings(data_dir=data_dir)
    url = url or f"http://localhost:{local.port}"
    # The data folder's key is never sent to another machine.
    made = Client(url, api_key(local) if is_loopback(url) else None)
    return click.get_current_context().with_resource(made)


def subcommands(
    group: click.Group, connect: Callable[[str | None, Path | None], object]
) -> Callable[[str], Callable[[Callable[..., None]], click.Command]]:
    """A decorator for commands whose first argument is what --url and --data-dir lead to."""

    def register(name: str, action: Callable[..., None]) -> click.Command:
        @wraps(action)
        def run(url: str | None, data_dir: Path | None, **arguments: Any) -> None:
            action(connect(url, data_dir), **arguments)

        return group.command(name)(url_option(data_dir_option(run)))

    return lambda name: partial(register, name)


def check_output(output: Path | None, inputs: list[Path]) -> None:
    if (
        output
        and output.exists()
        and any(path.exists() and output.samefile(path) for path in inputs)
    ):
        raise click.ClickException(f"{output} is an input, and would be overwritten.")
