"""Results as lines of progress, a Markdown table and a chart."""

import math
from pathlib import Path

from benchmarks.cases import BY_NAME, Case
from benchmarks.results import Result, headroom, verdict

COLUMNS = (
    "Case|Command|Python|Reading alone|Mpx/s|Peak memory|Fastest peer|Its time|Agreement|Ratio|"
    "Target|Verdict"
)
COLOURS = {"met": "#1f6b35", "under its target": "#d98a00", "slower than its peer": "#b3261e"}


def target(case: Case) -> str:
    if case.times_reading:
        return f"{case.times_reading:g}x reading"
    if case.peers or case.baseline:
        return f"{round(case.ratio, 2):g}x"
    return f"{case.seconds:g} s" if case.seconds else ""


def worst_first(results: list[Result]) -> list[Result]:
    """By distance from the target of speed, or of memory where that is missed by more."""

    def distance(result: Result) -> float:
        case = BY_NAME[result.case]
        memory = case.peak_mb / result.peak_mb
        return min(headroom(case, result) or math.inf, memory if memory < 1 else math.inf)

    return sorted(results, key=distance)


def summary(result: Result) -> str:
    case = BY_NAME[result.case]
    lines = [f"  {'rsclass':34}{result.seconds:8.2f} s{result.peak_mb:7.0f} MB"]
    lines.append(f"  {'rsclass from Python':34}{result.python_seconds:8.2f} s")
    if result.floor_seconds:
        lines.append(f"  {'reading alone':34}{result.floor_seconds:8.2f} s")
    for rival in result.rivals:
        lines.append(f"  {rival.name:34}{rival.seconds:8.2f} s")
        if rival.agreement is not None:
            lines[-1] += f"{rival.peak_mb:7.0f} MB   agrees on {rival.agreement:.4%}"
    ratio = f"{result.ratio:.2f}x, " if result.ratio else ""
    lines.append(f"  {ratio}target {target(case) or 'none'}: {verdict(case, result)}")
    return "\n".join(lines)


def markdown(results: list[Result]) -> str:
    header = COLUMNS.split("|")
    rows = [header, ["---"] * len(header), *map(_row, results)]
    versions = {f"{p.name} {p.version}" for r in results for p in r.rivals if p.version}
    versions |= {f"rsclass {result.version}" for result in results}
    notes = {
        "Hardware": {result.hardware for result in results},
        "Versions": versions,
        "Workloads grown from": {result.data for result in results},
    }
    footer = " ".join(f"{name}: {'; '.join(sorted(values))}." for name, values in notes.items())
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", footer])


def _row(result: Result) -> list[str]:
    case, peer = BY_NAME[result.case], result.fastest
    sweeps = case.workload != "small" and "OUTPUT" in case.command
    return [
        case.name,
        f"{result.seconds:.2f} s",
        f"{result.python_seconds:.2f} s",
        f"{result.floor_seconds:.2f} s" if result.floor_seconds else "",
        f"{result.pixels / result.seconds / 1e6:.1f}" if sweeps else "",
        f"{result.peak_mb:.0f} MB",
        peer.name if peer else "",
        f"{peer.seconds:.2f} s" if peer else "",
        f"{peer.agreement:.3%}" if peer and peer.agreement is not None else "",
        f"{result.ratio:.2f}x" if peer else "",
        target(case),
        verdict(case, result),
    ]


def chart(results: list[Result], path: Path) -> None:
    """Draw each case's ratio to its fastest peer, and its target, best first in two columns."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import LogLocator, NullFormatter

    timed = ((r, BY_NAME[r.case]) for r in results)
    rows = [(r.ratio, case, headroom(case, r) or 1) for r, case in timed if r.ratio and case.peers]
    rows.sort(key=lambda row: -row[0])
    half = -(-len(rows) // 2)
    figure = Figure(figsize=(10, 1.3 + 0.17 * half), layout="constrained")
    for axes, part in zip(
        figure.subplots(1, 2, sharex=True), (rows[:half], rows[half:]), strict=True
    ):
        for place, (ratio, _, room) in enumerate(part):
            colour = list(COLOURS.values())[2 if ratio < 1 else room < 1]
            axes.barh(place, ratio - 1, 0.7, left=1, color=colour)
            axes.plot(ratio / room, place, "k|", markersize=9)
        names = [f"{case.name}  {ratio:.2f}x" for ratio, case, _ in part]
        axes.set_yticks(range(len(part)), names, fontsize=8)
        axes.set(xscale="log", ylim=(half - 0.4, -0.6))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set(major_formatter="{x:g}x", minor_formatter=NullFormatter())
        axes.axvline(1, color="black", linewidth=0.8)
        axes.spines[["top", "right"]].set_visible(False)
    keys = [Line2D([], [], color=c, linewidth=6, label=label) for label, c in COLOURS.items()]
    keys.append(Line2D([], [], color="black", marker="|", linestyle="", label="target"))
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    figure.supxlabel("Times as fast as the fastest peer: whole process, file to file", fontsize=10)
    figure.savefig(path, dpi=130)
