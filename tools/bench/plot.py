"""Drawing line charts with gnuplot."""

import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#000000"]


@dataclass
class Panel:
    x_label: str
    y_label: str
    lines: Mapping[str, Iterable[tuple[float, float]]]
    log: str = ""  # the axes that are logarithmic: "x", "y" or "xy"
    marks: bool = True


def draw(file: Path, title: str, *panels: Panel) -> None:
    """The panels stand side by side next to one legend, so all must list their lines in the same order."""
    width = 440 * len(panels) + 200
    script = [f"set terminal svg size {width},360 font 'sans-serif,12' background '#ffffff' noenhanced",
              "set border 3", "set tics nomirror out", "unset mxtics", "unset mytics", "set grid lc '#dddddd' lt 1",
              "set key at screen 0.99,0.88 right top vertical samplen 2 reverse Left",
              f"set multiplot layout 1,{len(panels)} margins 0.11,0.81,0.19,0.88 spacing 0.1 title '{title}'"]
    for panel in panels:
        style = "linespoints ps 0.5" if panel.marks else "lines"
        script += ["unset logscale", f"set xlabel '{panel.x_label}'", f"set ylabel '{panel.y_label}'",
                   "set format y '%.10g'", f"set yrange [{'*' if 'y' in panel.log else 0}:*]",
                   *([f"set logscale {panel.log}"] if panel.log else []),
                   "plot " + ", ".join(f"'-' with {style} lw 2 lc '{colour}' title '{name}'"
                                       for name, colour in zip(panel.lines, COLOURS))]
        for points in panel.lines.values():
            script += [*(f"{x} {y}" for x, y in points), "e"]
        script.append("unset key")
    script.append("unset multiplot")
    file.parent.mkdir(parents=True, exist_ok=True)
    picture = subprocess.run(["gnuplot"], input="\n".join(script).encode(), stdout=subprocess.PIPE, check=True)
    file.write_bytes(picture.stdout)
    print(f"\nDrew {file}", flush=True)
