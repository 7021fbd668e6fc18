"""A CSV list of scenes, as `--scenes` takes it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from rsclass.errors import LabelError, OptionError
from rsclass.legend import name_key
from rsclass.staging import PathLike
from rsclass.tables import BLANKS, read_table
from rsclass.training.reading import LabelledScene


@dataclass(frozen=True)
class SceneRow:
    """One scene. `image` is a file, a product folder, or a pattern such as ``june/B*.tif``."""

    image: PathLike
    labels: PathLike | None = None
    mask: PathLike | None = None
    output: PathLike | None = None


COLUMNS = tuple(field.name for field in fields(SceneRow))


def read_scene_list(path: PathLike, *, out_dir: PathLike | None = None) -> list[SceneRow]:
    """The rows of the list. Relative paths start from its folder, and outputs from `out_dir`."""
    table = read_table(path)
    table.position("image")
    table.require_rows()
    columns = {name: column for name in COLUMNS if (column := table.find(name)) is not None}
    # Other columns are the user's notes, but "cloud_mask" or "msak" must not pass for one.
    for name in (name for name in COLUMNS if name not in columns):
        for heading in table.header:
            if name in name_key(heading) or get_close_matches(name_key(heading), [name], 1, 0.75):
                raise LabelError(
                    f"{path} has a column '{heading}'. Did you mean '{name}'? "
                    "Rename it to that, or remove it."
                )
    folders = dict.fromkeys(COLUMNS, Path(path).parent)
    folders["output"] = Path(path).parent if out_dir is None else Path(out_dir)
    rows = []
    for line, cells in zip(table.lines, table.rows, strict=True):
        given = {
            name: cells[column] for name, column in columns.items() if cells[column] not in BLANKS
        }
        if "image" not in given:
            raise LabelError(f"{path}, line {line}: the column 'image' is empty. Name the scene.")
        rows.append(SceneRow(**{name: _within(folders[name], given[name]) for name in given}))
    return rows


def labelled_scenes(
    image: Any, labels: PathLike | Sequence[PathLike] | None, scenes: PathLike | None = None
) -> list[LabelledScene]:
    """`labels` serve each scene that has none of its own."""
    if bool(image) == (scenes is not None):
        raise OptionError("Give either an image (or a table of samples), or --scenes FILE.csv.")
    if scenes is not None:
        image = [LabelledScene(row.image, row.labels, row.mask) for row in read_scene_list(scenes)]
    if isinstance(image, Sequence) and isinstance(image[0], LabelledScene):
        return [replace(scene, labels=scene.labels or labels) for scene in image]
    return [LabelledScene(image, labels)]


def _within(folder: Path, cell: str) -> str:
    # pathlib would mangle an address, a /vsi path or NETCDF:"file":variable.
    if cell.startswith("/vsi") or ":" in cell[2:]:
        return cell
    return str(folder / cell)
