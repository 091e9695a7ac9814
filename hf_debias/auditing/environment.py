"""The Jinja environment of every page. Each package's templates may use the audit's, and the highlights."""

import base64
import io
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from hf_debias.data.images import open_image
from hf_debias.errors import InputError
from hf_debias.terminal import one_line
from hf_debias.version import __version__

_THUMBNAIL = (224, 224)


def page_environment(package: str) -> Environment:
    """A new environment for this package's templates, which escapes all that it is given."""
    loader = ChoiceLoader([PackageLoader(each) for each in (package, "hf_debias.auditing", "hf_debias.explaining")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["version"] = __version__
    environment.filters |= {"one_line": one_line, "thumbnail": _thumbnail}
    return environment


def _thumbnail(source: Any) -> str:
    """A small copy of an image as a data address, or nothing if it cannot be read."""
    try:
        image = open_image(source)
    except InputError:
        return ""
    image.thumbnail(_THUMBNAIL)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
