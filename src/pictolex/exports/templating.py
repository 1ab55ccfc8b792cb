"""Pages from Jinja2 templates. Every value is escaped, and a page loads nothing from outside."""

import base64
from collections.abc import Iterator
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pictolex.formats.escapes import escape_controls


def render(package: str, template: str, **values: Any) -> Iterator[str]:
    """The pieces of a page whose template is in the folder `templates` of `package`."""
    return _environment(package).get_template(template).generate(values)


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: escape_controls(value) if type(value) is str else value,  # Markup is already HTML
    )
    environment.filters["thousands"] = "{:,}".format
    environment.filters["counted"] = lambda n, one, many="": f"{n:,} {one if n == 1 else many or one + 's'}"
    environment.filters["percent"] = lambda share, digits=0: f"{share:.{digits}%}"
    environment.filters["jpeg_address"] = lambda jpeg: f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    return environment
