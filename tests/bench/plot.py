"""Each figure as a bar, scaled so that all targets fall on one line."""

from xml.sax.saxutils import escape

from tests.bench.figures import target_of

WIDTH, MARGIN, LINE = 760, 16, 16
LEFT, TO_TARGET = 90, 260  # where bars begin, and the length of one that just meets its target
LONGEST = 2 * TO_TARGET
INK, FAINT, MET, MISSED, ALLOWED = "#1f2328", "#59636e", "#0969da", "#cf222e", "#dafbe1"


def svg(rows):
    """`rows` holds each measure's figures by size. The plot brings its own background, to suit any page's."""
    heading = "The line is the target and the green side meets it. A bar stops at twice its target."
    shapes, top = [_text(MARGIN, MARGIN, heading, FAINT)], MARGIN + 1.75 * LINE
    for row in rows:
        if (first := next(iter(row.values()))).at_most or first.at_least:  # a target of 0 has no scale
            shapes.append(_text(MARGIN, top, f"{first.name.replace('`', '')} (target {target_of(row)})", INK))
            shapes += _bars(row, top + LINE + 2)
            top += (len(row) + 1.75) * LINE
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top:g}" viewBox="0 0 {WIDTH} {top:g}"'
            ' font-family="Helvetica, Arial, sans-serif" font-size="12">',
            _box(0, 0, WIDTH, top, "#ffffff"),
            *shapes,
            "</svg>\n",
        ]
    )


def _bars(row, top):
    first, height = next(iter(row.values())), len(row) * LINE
    yield _box(LEFT if first.at_most else LEFT + TO_TARGET, top, TO_TARGET, height, ALLOWED)
    for number, (size, figure) in enumerate(row.items()):
        y, colour = top + number * LINE, MET if figure.is_met else MISSED
        length = TO_TARGET * figure.value / (figure.at_most or figure.at_least)
        yield _text(MARGIN + 8, y, size, FAINT)
        yield _box(LEFT, y + 3, min(max(length, 1), LONGEST), LINE - 6, colour)
        yield _text(LEFT + LONGEST + 12, y, f"{figure.value:.3g}{'' if figure.is_met else ', missed'}", colour)
    yield _box(LEFT + TO_TARGET - 1, top, 2, height, INK)


def _text(x, top, text, colour):
    return f'<text x="{x:g}" y="{top + 12:g}" fill="{colour}">{escape(text)}</text>'


def _box(x, y, width, height, colour):
    return f'<rect x="{x:g}" y="{y:g}" width="{width:.4g}" height="{height:g}" fill="{colour}"/>'
