"""What every HTML report is made with: one page template, and plots as SVG. Names stay text."""

import base64
import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from ..support.errors import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render_page(template: Path, **values: Any) -> str:
    """A template that extends `page.html`: a whole page with `page=True`, or else a fragment."""
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True)
    return environment.get_template(template.name).render(values)


def data_url(image_type: str, content: bytes) -> str:
    return f"data:image/{image_type};base64,{base64.b64encode(content).decode()}"


def plot_label(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 32 else "…" + name[-31:]


def svg(figure: "Figure") -> bytes:
    return _saved(figure, "svg", {"Date": None, "Creator": "kozyri"})


def pdf(figure: "Figure") -> bytes:
    return _saved(figure, "pdf", {"CreationDate": None, "Creator": "kozyri"})


def _saved(figure: "Figure", form: str, metadata: dict[str, Any]) -> bytes:
    import matplotlib

    stream = io.BytesIO()
    # Text stays text, so the browser supplies any glyph that Matplotlib's font lacks.
    settings: Any = {"svg.hashsalt": "kozyri", "svg.fonttype": "none", "pdf.fonttype": 42}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(stream, format=form, metadata=metadata)
    return stream.getvalue()
