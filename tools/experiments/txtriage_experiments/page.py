"""The parts of a self-contained HTML page. Whatever is passed as text is escaped."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

from matplotlib.axes import Axes

from txtriage_experiments import plotting

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2933; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin-bottom: .2rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d9dee4; }
.lead { font-size: 1.2rem; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(19rem, 1fr)); gap: 1rem; }
.plots img { width: 100%; max-width: 36rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; margin: .8rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .8rem; text-align: right; border-bottom: 1px solid #e6e9ed; }
th:first-child, td:first-child { text-align: left; padding-left: 0; white-space: nowrap; }
.caption { color: #52606d; font-size: .9rem; }
.note { background: #fff7e0; border-left: 4px solid #e69f00; padding: .4rem .8rem; }
pre { background: #f4f6f8; padding: .8rem; overflow-x: auto; font-size: .8rem; }
"""


def page(title: str, parts: Iterable[str]) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n"
        + "\n".join([element("h1", title), *parts, "</html>"])
    )


def element(tag: str, text: str, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f"<{tag}{attribute}>{escape(text)}</{tag}>"


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    lines = (
        "<tr>" + "".join(element("td" if index else "th", cell) for cell in row) + "</tr>"
        for index, row in enumerate(rows)
    )
    return f'<div class="scroll"><table>{"".join(lines)}</table></div>'


def details(summary: str, text: str) -> str:
    return f"<details>{element('summary', summary)}{element('pre', text)}</details>"


def new_plot(title: str, x_label: str, width_inches: float = 4.4) -> Axes:
    return plotting.new_plot(title, x_label, width_inches=width_inches)


def plots(*all_axes: Axes) -> str:
    return f'<div class="plots">{"".join(map(_image, all_axes))}</div>'


def svg(axes: Axes) -> bytes:
    return plotting.image(axes, "svg")


def _image(axes: Axes) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(svg(axes)).decode()}"
    return f'<img alt="{escape(axes.get_title(loc="left"))}" src="{source}">'
