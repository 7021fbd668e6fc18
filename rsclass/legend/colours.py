"""Colours as users write them, and those that classes get when the labels give none."""

import colorsys
import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from unicodedata import normalize

from rsclass.errors import LabelError

_PALETTE = (
    "#4e79a7 #f28e2b #59a14f #e15759 #edc948 #76b7b2 #b07aa1 #9c755f #ff9da7 #bab0ac "
    "#1f3d7a #a85400 #1e5e2e #8c1c2b #c7e27a #a0cbe8 #5b3a82 #ffd9a8 #00857a #5c5c5c"
).split()
# In Oklab, where black to white is 1. Nearer colours merge in a map's small patches.
_TOLD_APART = 0.1
_RGB_TO_CONES = ((0.4122, 0.5363, 0.0514), (0.2119, 0.6807, 0.1074), (0.0883, 0.2817, 0.6300))
_CONES_TO_OKLAB = ((0.2105, 0.7936, -0.0041), (1.9780, -2.4286, 0.4506), (0.0259, 0.7828, -0.8087))

# Words for cover types, mostly in English, Spanish, Portuguese, French and German, and the shades
# that suit them. The first row that a name matches wins: "burned forest" is burned.
_COVER_COLOURS = {
    r"shadow|sombra|ombre|schatten": "#2b2b33 #474752",
    r"cloud|nube|nuve[mn]|nuage|wolken?": "#f2f2f2 #dcdcdc",
    r"snow|ice|glacier|nieve|neve|neige|schnee": "#e8f4f8 #cfe3ea",
    r"burn(ed|t)?|fire|que[i]?mad[ao]|brule": "#5a3a3a #86564a",
    r"clear[ _-]?cut|cleared|clearing|deforest\w+|desmat\w+|logg(ed|ing)": "#c98a5e #e3b08a",
    r"wetland|marsh|mangrove|swamp|bog|fen|peat\w*|reed|flooded|humedal|mangl?[au][re]\w*|marais"
    r"|moor": "#5ab4ac #2b7a74 #8fd3c4 #3f9c86",
    r"water\w*|river|stream|lake|pond|reservoir|lagoon|sea|ocean|agua|rio|lago|eau|(ge)?wasser"
    r"|вода|水\w*": "#2c7fb8 #7fb8e0 #174a7e #4fa3d1",
    r"orchard|vineyard|plantation|coffee|olive|palm|vigne|verger": "#7a9a2e #9bb84a #5e7a1e",
    r"bamboo": "#4cb87a #8fd3a8",
    r"conifer\w*|needle\w*|pine|spruce": "#0f4d24 #1b7837 #2f6b45",
    r"(rain)?forest|wood(land|ed)?|tree|deciduous|evergreen|broadlea\w+|oak"
    r"|bosque|selva|floresta|mata|foret|\w*wald|лес|\w*林\w*": (
        "#1b7837 #56a856 #0f4d24 #2f6b45 #8fd18a"
    ),
    r"road|asphalt|paved|pavement|highway|rail\w*|concrete|steel|strasse": (
        "#6b6b6b #a3a3a3 #858585"
    ),
    r"urban[ao]?|built\w*|building|developed|village|town|city|artificial|settlement|residential"
    r"|industr\w+|commercial|impervious|roof|urbain|bati|siedlung|город|\w*建\w*": (
        "#c8322b #e8837a #7d1a17 #d9594c #f0b0a8"
    ),
    r"crop(land)?|agri\w*|cultiv\w+|farm(land)?|arable|fallow|corn|maize|wheat|soy\w*|rice|paddy"
    r"|cotton|barley|millet|alfalfa|oat|sugar ?cane|field|stubble|culture|acker\w*|поле"
    r"|\w*[耕农]\w*": (
        # As on a map of crops, they run on from yellow through orange and brown to pink and purple.
        "#e6c229 #e8801f #fff2a8 #96601a #f2a0c8 #a8519e #ffcfa0 #5e3a12 #c4a8ec #5b3a82"
    ),
    r"grass(land)?|herbaceous|pasture|meadow|rangeland|hay|lawn|veg(eta\w+)?|past(o|izal|agem)"
    r"|prairie|wiese|grunland|луг|草\w*": "#a6d96a #d3eca0 #7fbf4d #bfe085",
    r"shrub(land)?|sc?hrubland|scrub|bush(land)?|heath\w*|savann?ah?|cerrado|matorral": (
        "#8c9440 #b0b061 #6b7230"
    ),
    r"rock|cliff|quarry|mine|mining|gravel": "#9a8f87 #766c66",
    r"bare\w*|barren|soil|dirt|sand|dune|desert|sediment|beach|mud\w*|suelo|solo|sol|boden|裸\w*": (
        "#d8b98a #a6835a #f5ecd4 #6e5238"
    ),
    r"other|otro|outro|autre|sonstige[sr]?": "#9e9e9e #cfcfcf",
}


def parse_colour(text: str) -> str:
    """As "#rrggbb", from that, from "255,0,0" or from a CSS name such as "darkgreen"."""
    if re.fullmatch(r"#?[0-9a-fA-F]{6}", text):
        return "#" + text.removeprefix("#").lower()
    if parts := re.fullmatch(r"\W*(\d{1,3})[ ,;]+(\d{1,3})[ ,;]+(\d{1,3})([ ,;]+\d+)?\W*", text):
        return hex_colour(*parts.groups()[:3])
    from matplotlib.colors import CSS4_COLORS

    if (named := CSS4_COLORS.get(text.lower().replace(" ", ""))) is None:
        raise LabelError(f"'{text}' is not a colour. Write #rrggbb, or a name such as darkgreen.")
    return str(named).lower()


def hex_colour(*parts: str | float) -> str:
    """From red, green and blue, each from 0 to 255."""
    return "#" + bytes(min(max(int(float(part)), 0), 255) for part in parts).hex()


def fill_colours(
    names: Sequence[str], given: Sequence[str | None], *, clusters: bool = False
) -> list[str]:
    """Each class's given colour, or else one that suits its name and stands out from the rest."""
    chosen = {index: colour for index, colour in enumerate(given) if colour}
    suited = {index: _cover_colours(names[index]) for index, c in enumerate(given) if not c}
    taken = set(chosen.values())
    # The first class of each cover has its usual colour, and the others keep clear of those.
    for index, shades in suited.items():
        if shades and shades[0] not in taken:
            chosen[index] = shades[0]
            taken.add(shades[0])
    palette = [colour for colour in _PALETTE if clusters or not _looks_like_water(colour)]
    endless = (colour for colour in _endless_colours() if clusters or not _looks_like_water(colour))

    def gap(colour: str) -> float:
        return min([_TOLD_APART, *(math.dist(_oklab(colour), _oklab(other)) for other in taken)])

    for index in sorted(suited.keys() - chosen, key=lambda index: (not suited[index], index)):
        if free := [colour for colour in (*suited[index], *palette) if colour not in taken]:
            chosen[index] = max(free, key=gap)  # the first that is told apart, if any is
        else:
            chosen[index] = next(colour for colour in endless if colour not in taken)
        taken.add(chosen[index])
    return [chosen[index] for index in range(len(given))]


@cache
def _oklab(colour: str) -> tuple[float, ...]:
    """Coordinates in which distance is perceived difference (Ottosson 2020)."""
    linear = [(part / 255) ** 2.2 for part in bytes.fromhex(colour[1:])]
    cones = [math.cbrt(value) for value in _times(_RGB_TO_CONES, linear)]
    return _times(_CONES_TO_OKLAB, cones)


def _times(matrix: Sequence[Sequence[float]], vector: Sequence[float]) -> tuple[float, ...]:
    return tuple(sum(a * b for a, b in zip(row, vector, strict=True)) for row in matrix)


def _cover_colours(name: str) -> list[str]:
    """The shades that suit a class's name, if any do."""
    plain = re.sub("[\u0300-\u036f]", "", normalize("NFKD", name))
    plain = re.sub("(?<=[a-z])(?=[A-Z])", " ", plain).casefold()
    for words, colours in _COVER_COLOURS.items():
        if re.search(rf"(?<![a-z])(?<!no[nt].)(?<!no.)({words})(e?s)?(?![a-z])", plain):
            return colours.split()
    return []


def _looks_like_water(colour: str) -> bool:
    hue, _, _ = colorsys.rgb_to_hsv(*bytes.fromhex(colour[1:]))
    return 170 <= hue * 360 <= 250


def _endless_colours() -> Iterator[str]:
    step = 0
    while True:
        # Irrational steps never revisit a hue or a lightness.
        step += 1
        rgb = colorsys.hls_to_rgb(step * 0.618034 % 1, 0.3 + step * 0.414214 % 1 * 0.45, 0.65)
        yield hex_colour(*(round(255 * part) for part in rgb))
