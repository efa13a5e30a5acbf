"""Draw the speed-ups in the tables of docs/speed.md, as docs/images/speed.svg."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1] / "docs"
COLOURS = {"SB3": "#3566b8", "SBX": "#e39b2d", "Rejax": "#3f9b6b", "TorchRL": "#b0508f"}


def speed_ups() -> dict[str, dict[str, float]]:
    """Return each row's least speed-up over each peer, from lines as `compare.py` prints them."""
    found: dict[str, dict[str, float]] = {}
    pattern = rf"^\| ([^|]+) \|[^|]+\| ({'|'.join(COLOURS)})[^|]*\|[^|]+\| ([\d.]+)x \|$"
    for title, peer, ratio in re.findall(pattern, (DOCS / "speed.md").read_text(), re.MULTILINE):
        own = found.setdefault(title, {})
        own[peer] = min(float(ratio), own.get(peer, float("inf")))
    return found


def main() -> None:
    rows = speed_ups()
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "canter", "font.size": 9}
    figure, axes = plt.subplots(figsize=(8, 0.21 * len(rows) + 1), layout="constrained")
    for peer, colour in COLOURS.items():
        points = [(own[peer], i) for i, own in enumerate(rows.values()) if peer in own]
        if points:
            axes.scatter(*zip(*points, strict=True), color=colour, label=peer, zorder=3)
    axes.set(xscale="log", xlabel="Canter's speed-up", ylim=(len(rows) - 0.5, -0.5))
    axes.set_xticks(ticks := [1, 2, 3, 5, 10, 20], [f"{x}x" for x in ticks])
    axes.set_yticks(range(len(rows)), list(rows))
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=1)
    axes.grid(color="#e4e4e4")
    figure.legend(loc="outside upper right", ncols=len(COLOURS), frameon=False)
    figure.savefig(DOCS / "images" / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
