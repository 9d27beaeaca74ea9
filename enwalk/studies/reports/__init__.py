"""A study as one HTML page that needs nothing else, and as JSON beside it."""

import re
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from enwalk.output import protected
from enwalk.output.files import FilePath, create_output
from graphstore.runtime.errors import EnwalkError, require

_OURS = re.compile(rb'\{\s*"report":')


def check_place(out: FilePath | None, *inputs: object) -> None:
    """Call this before the work, so that a report that cannot be written, or would replace an input, fails at once."""
    if out is None:
        return
    path = Path(out)
    require(path.suffix.lower() in (".html", ".htm"), "The report's name", "one that ends in .html", str(out))
    for written in (path, json_beside(out)):
        protected.check(written, *inputs)
    for folder in filter(Path.is_dir, (path, json_beside(out))):
        raise EnwalkError(f"{folder} cannot be written: it is a folder.")
    if (beside := json_beside(out)).exists():
        with beside.open("rb") as file:
            if not _OURS.match(file.read(100)):
                raise EnwalkError(
                    f"The report's figures would replace {beside}, which is no report: choose another name."
                )
    try:
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise EnwalkError(f"{out} cannot be written: {error.strerror}.") from error


def json_beside(out: FilePath) -> Path:
    return Path(out).with_suffix(".json")


def write(out: FilePath, study: msgspec.Struct) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from enwalk.studies.reports import plots, wording

    with create_output(json_beside(out)) as file:
        file.write(msgspec.json.format(msgspec.json.encode(study)) + b"\n")
    pages = Environment(
        loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = pages.get_template(f"{study.__struct_config__.tag}.html").render(
        study=study, plots=plots, wording=wording, version=version("enwalk")
    )
    with create_output(out) as file:
        file.write(page.encode(errors="replace"))
