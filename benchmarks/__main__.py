"""The command line: `python -m benchmarks --help`."""

import sys
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks import report, results
from benchmarks.cases import BY_NAME, CASES, Case
from benchmarks.peers import Peer
from benchmarks.process import CommandFailed
from benchmarks.runner import run_case
from benchmarks.workloads import FOLDER

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("patterns", nargs=-1, metavar="[PATTERN]...")
@click.option("--list", "list_only", is_flag=True, help="List the cases and run nothing.")
@click.option("--no-peers", is_flag=True, help="Time rsclass alone, and store nothing.")
@click.option("--fastest-only", is_flag=True, help="Run only each case's fastest known peer.")
@click.option("--table", is_flag=True, help="Print the stored results and run nothing.")
@click.option(
    "--ranked", is_flag=True, help="Order the table by distance from target, worst first."
)
@click.option("--chart", type=FILE, help="Draw the stored results as a PNG and run nothing.")
@click.option(
    "--results",
    "store",
    type=FILE,
    default=FOLDER / "results.json",
    show_default=True,
    help="The JSON file of results, merged by case.",
)
def main(
    patterns: tuple[str, ...],
    list_only: bool,
    no_peers: bool,
    fastest_only: bool,
    table: bool,
    ranked: bool,
    chart: Path | None,
    store: Path,
) -> None:
    """Time rsclass beside its peers, in the cases whose names contain a PATTERN (default: all).

    A whole name means that case alone.
    A missed target is reported; only a command that fails makes the exit status 1.
    """
    cases = _select(patterns)
    order = report.worst_first if ranked else list
    if list_only:
        for case in cases:
            rivals = case.baseline or ", ".join(peer.name for peer in case.peers)
            click.echo(f"{case.name:27}{case.workload:18}{report.target(case):8}{rivals}")
    elif table or chart:
        stored = results.load(store)
        chosen = [stored[case.name] for case in cases if case.name in stored]
        if not chosen:
            raise click.ClickException(f"{store} holds none of these cases. Run them first.")
        if table:
            click.echo(report.markdown(order(chosen)))
        if chart:
            report.chart(chosen, chart)
    else:
        most_peers = 0 if no_peers else 1 if fastest_only else None
        measured = _run(cases, most_peers, None if no_peers else store)
        if measured:
            click.echo(report.markdown(order(measured)))
        if failed := [c.name for c in cases if c.name not in {r.case for r in measured}]:
            sys.exit(f"Failed: {', '.join(failed)}")


def _select(patterns: tuple[str, ...]) -> list[Case]:
    chosen: set[Case] = set()
    for pattern in patterns or ["*"]:
        wanted = pattern if pattern in BY_NAME else f"*{pattern}*"
        matches = {case for case in CASES if fnmatch(case.name, wanted)}
        if not matches:
            raise click.UsageError(f"No case matches {pattern!r}. See --list.")
        chosen |= matches
    return [case for case in CASES if case in chosen]


def _installed(case: Case, most: int | None) -> list[Peer]:
    peers: list[Peer] = []
    for peer in case.peers:
        if len(peers) == most:
            break
        if peer.version():
            peers.append(peer)
        else:
            click.echo(f"  {peer.name} is not installed: skipped", err=True)
    return peers


def _run(cases: list[Case], most_peers: int | None, store: Path | None) -> list[results.Result]:
    measured = []
    for case in cases:
        click.echo(case.name, err=True)
        try:
            result = run_case(case, _installed(case, most_peers))
        except CommandFailed as error:
            click.echo(f"  failed: {error}", err=True)
            continue
        click.echo(report.summary(result), err=True)
        measured.append(result)
        if store:
            results.store(store, result)
    return measured


if __name__ == "__main__":
    main()
