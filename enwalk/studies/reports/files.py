"""Checks where a report is to go, and writes its HTML and JSON files."""

import re
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from enwalk.output import protected
from enwalk.output.files import FilePath, create_output
from enwalk.studies.reports import plots, wording
from graphstore.runtime.errors import EnwalkError, require

_REPORT_START = re.compile(rb'\{\s*"report":')


def check_report_path(out: FilePath | None, *inputs: object) -> None:
    """Refuse a report that cannot be written, or that would replace an input or a JSON file that is no report.

    Call this before the study, so that no work is lost.
    """
    if out is None:
        return
    page, figures = Path(out), json_path(out)
    require(page.suffix.lower() in (".html", ".htm"), "The report's name", "one that ends in .html", str(out))
    for path in (page, figures):
        protected.check(path, *inputs)
        if path.is_dir():
            raise EnwalkError(f"{path} cannot be written: it is a folder.")
    if figures.exists():
        with figures.open("rb") as file:
            start = file.read(100)
        if not _REPORT_START.match(start):
            raise EnwalkError(f"The report's figures would replace {figures}, which is no report: choose another name.")
    try:
        TemporaryFile(dir=page.parent).close()
    except OSError as error:
        raise EnwalkError(f"{out} cannot be written: {error.strerror}.") from error


def json_path(out: FilePath) -> Path:
    """Return the path of the JSON file that goes with the HTML page `out`."""
    return Path(out).with_suffix(".json")


def write_report(out: FilePath, study: msgspec.Struct) -> None:
    """Write a study as JSON, and as a page from the template that is named after the study's tag."""
    with create_output(json_path(out)) as file:
        file.write(msgspec.json.format(msgspec.json.encode(study)) + b"\n")
    loader = PackageLoader("enwalk.studies.reports")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = pages.get_template(f"{study.__struct_config__.tag}.html")
    page = template.render(study=study, plots=plots, wording=wording, version=version("enwalk"))
    with create_output(out) as file:
        file.write(page.encode(errors="replace"))
