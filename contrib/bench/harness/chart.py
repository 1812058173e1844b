"""The time of a lookup against the number of threads, as SVG with a logarithmic time axis."""

import math

from .lookups import CALLS, THREADS
from .results import Results, number

TITLE = "Nanoseconds per lookup on each thread (device pointers, 1,024 live allocations)"
COLOURS = {
    "driver": "#8b5a00",
    "ucx": "#c2410c",
    "mlc_query": "#0f766e",
    "mlc_kind": "#1d4ed8",
    "empty": "#6b7280",
}
WIDTH, HEIGHT = 660, 360
LEFT, RIGHT, TOP, BOTTOM = 70, 510, 45, 310
LINE_HEIGHT = 15


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#111827") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def chart(results: Results) -> str:
    def time_of(call: str, threads: int) -> float:
        return results.median("lookups", call, "device", 1024, "quiet", threads)

    # A filtered run has only some of them.
    counts = [n for n in THREADS if not math.isnan(time_of("mlc_kind", n))]
    if len(counts) < 2:
        raise ValueError("the chart needs mlc_kind's lookups on two numbers of threads")
    lines = {call: [time_of(call, n) for n in counts] for call in COLOURS}
    series = {call: line for call, line in lines.items() if not any(map(math.isnan, line))}
    times = [time for line in series.values() for time in line]
    lowest, highest = math.floor(math.log10(min(times))), math.ceil(math.log10(max(times)))
    columns = [LEFT + (RIGHT - LEFT) * step / (len(counts) - 1) for step in range(len(counts))]

    def height_of(time: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (math.log10(time) - lowest) / (highest - lowest)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}"',
        f'  viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13" role="img">',
        f"<title>{TITLE}</title>",
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(WIDTH / 2, 24, TITLE, "middle"),
        text((LEFT + RIGHT) / 2, BOTTOM + 40, "threads", "middle"),
        *(text(x, BOTTOM + 20, str(n), "middle") for x, n in zip(columns, counts)),
    ]
    for decade in range(lowest, highest + 1):
        y = height_of(10**decade)
        parts.append(f'<path d="M{LEFT} {y:.0f}H{RIGHT}" stroke="#e5e7eb"/>')
        parts.append(text(LEFT - 8, y + 4, f"{10**decade:,}", "end"))

    # Labels go from the top down, each pushed clear of the one before.
    label_y = 0.0
    for call, line in sorted(series.items(), key=lambda item: -item[1][-1]):
        colour = COLOURS[call]
        points = " ".join(f"{x:.0f},{height_of(time):.1f}" for x, time in zip(columns, line))
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        label_y = max(height_of(line[-1]) + 4, label_y + LINE_HEIGHT)
        label = f"{CALLS[call].strip('`')} {number(line[-1])}"
        parts.append(text(RIGHT + 8, label_y, label, colour=colour))
    return "\n".join([*parts, "</svg>\n"])
