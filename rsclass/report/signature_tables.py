"""What `signatures` and `unmix` show in the terminal. Each takes a result's JSON document."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from rsclass.errors import listed
from rsclass.report.tables import Document, facts, figure, plain, table

Parts = Iterator[RenderableType]

_MOST_ROWS = 30


def separability_tables(result: Document) -> Parts:
    rows = [
        [
            *(_signature(pair[end]) for end in ("first", "second")),
            pair["rating"],
            f"{pair['jeffries_matusita']:.3f}",
            f"{pair['transformed_divergence']:.3f}",
        ]
        for pair in result["pairs"]
    ]
    headers = ["Class", "Class", "Separation", "Jeffries-Matusita", "Transformed divergence"]
    yield from _first_rows(headers, rows, 3)
    yield facts(
        [
            ("Bands", listed(result["bands"])),
            ("Average", f"{result['average']:.3f} (Jeffries-Matusita)"),
            ("Scale", "0 to 2. From 1.9 is good, and under 1.0 very poor."),
        ]
    )


def subset_tables(result: Document) -> Parts:
    subsets = result["subsets"]
    rows = [
        [str(len(s["bands"])), ", ".join(s["bands"]), f"{s['average']:.3f}", f"{s['minimum']:.3f}"]
        for s in subsets
    ]
    yield table(["Size", "Bands", "Average", "Worst pair"], rows, text_columns=2)
    note = "Jeffries-Matusita distances, from 0 to 2."
    if grown := [len(subset["bands"]) for subset in subsets if not subset["exhaustive"]]:
        note += (
            f" From size {grown[0]}, the best of the size before were grown: not all were tried."
        )
    yield plain(note)


def rank_tables(result: Document) -> Parts:
    bands, is_pair = result["bands"], result["test"] == "Mann-Whitney"
    rows = [
        [
            band["band"],
            figure(band["statistic"], ",.1f"),
            f"{band['effect']:.3f}",
            "< 0.001" if (p := band["groups"]["p_adjusted"]) < 0.001 else f"{p:.3f}",
        ]
        for band in bands
    ]
    yield from _first_rows(["Band", "U" if is_pair else "H", "Effect", "p"], rows, 1)
    first, second = (item["name"] for item in result["classes"][:2])
    effect = "the share of the ranks' variance that the classes explain"
    if is_pair:
        effect = f"the chance that {first} is brighter than {second}; 0.5 is no difference"
    groups = f"on the means of {bands[0]['groups']['count']:,} polygons or other groups"
    yield facts([("Test", result["test"]), ("Effect", effect), ("p", f"{groups}, Holm-adjusted")])
    if pairs := result["redundant"]:
        rows = [[pair["first"], pair["second"], f"{pair['spearman']:.3f}"] for pair in pairs]
        yield from _first_rows(["Band", "Redundant with", "Spearman"], rows, 2)


def plot_list(result: Document) -> Parts:
    yield plain("\n".join(result["plots"]))


def naming_tables(result: Document) -> Parts:
    rows = [
        [
            str(row["cluster"]),
            "" if row["id"] is None else str(row["id"]),
            row["name"] or "dropped",
            figure(row["labelled_pixels"]),
            figure(row["purity"], ".0%"),
        ]
        for row in result["clusters"]
    ]
    yield table(["Cluster", "Id", "Class", "Labelled pixels", "Purity"], rows, text_columns=3)


def export_tables(result: Document) -> Parts:
    rows = [[str(row["value"]), str(row["id"]), row["name"]] for row in result["signatures"]]
    skipped = int(result["format"] in ("json", "csv"))  # these make no maps of their own
    headers = ["Value in its maps", "Id", "Class"]
    yield table(headers[skipped:], [row[skipped:] for row in rows], text_columns=3)


def legend_tables(result: Document) -> Parts:
    rows = [
        [str(c["id"]), "  " * (c["level"] - 1) + c["name"], c["colour"], c["code"] or ""]
        for c in result["classes"]
    ]
    width = 3 + any(row[3] for row in rows)
    yield table(
        ["Id", "Class", "Colour", "Code"][:width], [r[:width] for r in rows], text_columns=4
    )


def fraction_tables(result: Document) -> Parts:
    classes = result["classes"]
    rows = [
        [str(c["band"]), c["name"], f"{c['mean_fraction']:.1%}", figure(c["area_ha"], ",.2f")]
        for c in classes
    ]
    width = 3 + (classes[0]["area_ha"] is not None)
    headers = ["Band", "Class", "Mean fraction", "Hectares"]
    yield table(headers[:width], [row[:width] for row in rows], text_columns=2)
    residual = f"{result['mean_residual']:.4g}, in the image's units (band {len(classes) + 1})"
    yield facts([("Pixels", figure(result["pixels"])), ("Mean residual", residual)])


def _signature(end: Document) -> str:
    number = end["signature"]
    return number if number.partition(".")[0] == end["name"] else f"{number} {end['name']}"


def _first_rows(headers: Sequence[str], rows: list[list[str]], text_columns: int) -> Parts:
    yield table(headers, rows[:_MOST_ROWS], text_columns=text_columns)
    if len(rows) > _MOST_ROWS:
        yield plain(f"{_MOST_ROWS} of {len(rows):,} rows; --json gives them all.")
