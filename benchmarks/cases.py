"""The table of benchmark cases. To add a case, add a row."""

from dataclasses import dataclass
from typing import Any

from benchmarks.peers import Peer
from benchmarks.peers.gdal import GDAL
from benchmarks.peers.grass import GRASS
from benchmarks.peers.libraries import (
    EXACTEXTRACT,
    INTELEX,
    LIGHTGBM,
    MATPLOTLIB,
    NANMEDIAN,
    NUMPY,
    ONEDAL,
    SCIPY,
    SKIMAGE,
    SKLEARN,
    SPECTRAL,
    TEXTBOOK_IRMAD,
)
from benchmarks.peers.otb import OTB
from benchmarks.peers.saga import SAGA
from benchmarks.series import SERIES
from benchmarks.workloads import VARIANTS

# Each peer module matches these settings.
SETTINGS = {
    "forest": "-p trees=100",
    "boost": "-p rounds=100",
    "knn": "-p k=5",
    "svm": "-p c=10",
    "mlp": "-p hidden=64,32",
}

# In a command, the words in capitals stand for files; inputs.py makes them. MODEL is trained
# beforehand with the case's method. MAP, REFERENCE and RIVAL are three maps of the scene, and
# SPECKLED is that of its CLUSTERS. LATER is the scene at another date.
CLASSIFY = "classify IMAGE --model MODEL -o OUTPUT"
WITH_PROBABILITIES = f"{CLASSIFY} --probabilities PROBABILITIES"
CLUSTER = "cluster IMAGE -o OUTPUT -k 20 -m"
TRAIN = "train IMAGE -l LABELS -o NEW"
ACCURACY = "accuracy MAP -l REFERENCE --json"
SAMPLE = "sample MAP -o SAMPLE -n 600 --allocation equal"
CHANGE = "change IMAGE LATER -o OUTPUT"
SMOOTH = "smooth MAP -o OUTPUT"
UNMIX = "unmix IMAGE --endmembers MODEL -o OUTPUT"
COMPOSITE = "composite IMAGE -o OUTPUT --every"
MONTHLY = "--series --every 30d"
METHODS = "compare IMAGE -l LABELS -m maxlike -m forest -m svm --json"


@dataclass(frozen=True)
class Case:
    name: str
    workload: str
    method: str = "maxlike"
    peers: tuple[Peer, ...] = ()  # the fastest first
    ratio: float = 2  # the target: so many times as fast as the fastest peer, or the baseline
    command: str = CLASSIFY
    baseline: str | None = None  # another case in place of peers, its time scaled by pixels
    seconds: float | None = None  # a target
    times_reading: float | None = None  # a target: so many times as long as reading alone
    peak_mb: float = 400  # a target
    training: str = ""  # more options for the training of MODEL
    after: str | None = None  # another case, whose time is added to ours
    peer_method: str | None = None  # where the peers have not ours
    cold: bool = False  # with no compiled kernel cached
    agreement: float | None = None  # the least, where the peer's job is only like ours


def job(name: str, workload: str, command: str, *peers: Peer, **more: Any) -> Case:
    return Case(name, workload, peers=peers, command=command, **more)


def beside(baseline: str, name: str, workload: str, command: str = CLASSIFY) -> Case:
    """A case that may take 1.3 times as long a pixel as another of ours."""
    return Case(name, workload, ratio=1 / 1.3, command=command, baseline=baseline)


def rule(name: str, options: str) -> Case:
    return beside("maxlike-landsat", name, "landsat", f"{CLASSIFY} -m {options}")


def first_run(name: str, method: str = "maxlike", command: str = CLASSIFY, **more: Any) -> Case:
    return Case(f"compile-{name}", "small", method, command=command, seconds=10, cold=True, **more)


def fit(method: str, peer: Peer = SKLEARN, workload: str = "medium", options: str = "") -> Case:
    command = f"{TRAIN} -m {method} {options}"
    return Case(f"train-{method}-{workload}", workload, method, (peer,), command=command)


def apply(method: str, workload: str, peers: tuple[Peer, ...], **more: Any) -> Case:
    return Case(f"{method}-{workload}", workload, method, peers, **more)


def cluster(method: str, workload: str, peer: Peer = SKLEARN, ratio: float = 2) -> Case:
    return Case(f"{method}-{workload}", workload, method, (peer,), ratio, f"{CLUSTER} {method}")


GAUSSIAN = (SPECTRAL, SKLEARN)
INTEL = (INTELEX, SKLEARN)
BOOSTERS = (ONEDAL, LIGHTGBM)
PLAIN = (SKLEARN,)
EVERY_PIXEL = "-p cap=30000"  # as the peers use

CASES = [
    # Start-up
    job("startup-help", "small", "--help", seconds=0.15),
    Case("startup-classify", "small", seconds=1),
    first_run("maxlike"),
    *(first_run(method, method) for method in ("forest", "boost", "knn", "svm", "mlp", "auto")),
    *(first_run(f"train-{name}", command=f"{TRAIN} -m {name}") for name in ("forest", "auto")),
    first_run("isodata", command=f"{CLUSTER} isodata"),
    first_run("spatial", "forest", f"{CLASSIFY} --context", training="--features spatial"),
    # Signature rules. GRASS is slower than the scripts, but analysts run it: it has its own rows.
    apply("maxlike", "landsat", GAUSSIAN, ratio=10),
    Case("maxlike-deflate", "landsat-deflate", "maxlike", GAUSSIAN, times_reading=1.2),
    Case("maxlike-landsat-grass", "landsat", "maxlike", (GRASS,), 10),
    Case("maxlike-deflate-grass", "landsat-deflate", "maxlike", (GRASS,), 10),
    apply("maxlike", "medium", (*GAUSSIAN, GRASS, SAGA, OTB)),
    apply("mindist", "medium", (SAGA,)),
    rule("rule-mindist", "mindist"),
    rule("rule-mahalanobis", "mahalanobis"),
    rule("rule-sam", "sam"),
    rule("chain-parallelepiped", "parallelepiped"),
    rule("chain-feature-space", "feature-space"),
    rule("chain-reject", "parallelepiped --reject 0.01"),
    # Clusters
    cluster("isodata", "landsat", GRASS, 10),
    cluster("isodata", "landsat-deflate", SKLEARN, 3),
    cluster("kmeans", "landsat", SKLEARN, 3),
    cluster("kmeans", "hyper"),
    beside("kmeans-landsat", "growth-cluster", "landsat-x10", f"{CLUSTER} kmeans"),
    # Learners
    apply("forest", "medium", (*INTEL, OTB), ratio=10),
    Case("forest-mixed-leaves", "medium-uint8", "forest", INTEL, 10),
    Case("forest-30k", "medium-30k", "forest", INTEL, 4, training=EVERY_PIXEL),
    Case("forest-probabilities", "medium", "forest", INTEL, 4, WITH_PROBABILITIES),
    apply("boost", "medium", BOOSTERS, ratio=10),
    apply("knn", "medium", (*INTEL, OTB), ratio=4),
    apply("svm", "medium", (INTELEX, OTB, SKLEARN), ratio=8),
    apply("mlp", "landsat", PLAIN, ratio=4),
    *(apply(method, "landsat", PLAIN) for method in ("tree", "logistic", "bayes", "perceptron")),
    *(Case(f"{method}-medium", "medium", method) for method in ("bayesnet", "rbm", "student")),
    apply("extra-trees", "float32", PLAIN),
    *(apply(method, "float32", PLAIN) for method in ("bagging", "adaboost")),
    *(apply(method, "float32", INTEL) for method in ("forest", "vote")),
    Case(
        "auto-medium",
        "medium",
        "auto",
        (INTELEX,),
        4,
        after="train-auto-medium",
        peer_method="forest",
        agreement=0.6,
    ),
    Case("auto-float32", "float32", "auto", training="-p budget=5"),
    # 200 bands. Rare classes have fewer pixels than bands, and each side shrinks their covariances
    # its own way. The kNN of scikit-learn-intelex agrees with scikit-learn's on 13% of the pixels.
    apply("maxlike", "hyper", PLAIN, agreement=0.5),
    apply("forest", "hyper", INTEL, ratio=6),
    apply("boost", "hyper", BOOSTERS),
    apply("knn", "hyper", PLAIN, ratio=6),
    apply("svm", "hyper", INTEL),
    apply("mlp", "hyper", PLAIN, ratio=6),
    apply("mlp", "hyper-deflate", PLAIN, ratio=1.5),
    # Series: 20 dates in 10 periods, from the dates' own files. Their classes are clusters,
    # whose borders each forest draws its own way.
    *(
        Case(f"forest-{name}", name, "forest", INTEL, 6, training=MONTHLY, agreement=0.9)
        for name in SERIES
    ),
    job("train-forest-series", "series", f"{TRAIN} -m forest {MONTHLY}", *INTEL, method="forest"),
    *(job(f"composite-{name}", name, f"{COMPOSITE} 30d", NUMPY) for name in SERIES),
    job("composite-all", "series", f"{COMPOSITE} all", NANMEDIAN, ratio=5),
    job("composite-all-sorted", "series", f"{COMPOSITE} all", NUMPY),
    job("composite-all-70", "series-70", f"{COMPOSITE} all", NANMEDIAN, ratio=5),
    # Layouts and sizes. A peer takes a minute on sentinel, so peers run on a ninth of it.
    Case("scale-striped", "landsat-striped", peers=GAUSSIAN),
    Case("scale-band-files", "landsat-bands", peers=GAUSSIAN),
    Case("scale-jpeg2000", "medium-jpeg2000", peers=GAUSSIAN, times_reading=1.1),
    beside("maxlike-landsat", "scale-x10", "landsat-x10"),
    *(Case(f"scale-ninth{kind}", f"ninth{kind}", peers=GAUSSIAN) for kind in VARIANTS),
    *(beside(f"scale-ninth{k}", f"scale-sentinel{k}", f"sentinel{k}") for k in VARIANTS),
    # More outputs, masks, features and context
    job("extra-probabilities", "medium", WITH_PROBABILITIES, SKLEARN),
    job("extra-percent", "landsat", f"{WITH_PROBABILITIES} --percent"),
    Case("spatial-windows", "medium", peers=GAUSSIAN, training="--features mean=5,texture=5"),
    Case(
        "spatial-features", "medium", peers=GAUSSIAN, training="--features spatial", agreement=0.5
    ),
    job("spatial-context", "medium", f"{CLASSIFY} --context", SKLEARN, GRASS, agreement=0.5),
    job(
        "spatial-superpixels",
        "float32",
        f"{CLASSIFY} --context-method superpixels",
        SKIMAGE,
        agreement=0.5,
    ),
    job("unmix-medium", "medium", UNMIX, NUMPY),
    # Training
    *map(fit, ("forest", "bagging", "adaboost", "svm", "mlp")),
    *map(fit, ("logistic", "perceptron", "vote")),
    fit("boost", LIGHTGBM),
    job("train-forest-medium-30k", "medium-30k", f"{TRAIN} -m forest {EVERY_PIXEL}", *INTEL),
    job(
        "train-forest-30k-cv",
        "medium-30k",
        f"{TRAIN} -m forest {EVERY_PIXEL} --cv 5",
        *INTEL,
        agreement=0.9,
    ),
    job("suggest", "landsat", "suggest IMAGE --model MODEL -l LABELS -o SAMPLE", seconds=5),
    fit("svm", SKLEARN, "hyper"),
    fit("svm", INTELEX, "medium-30k", EVERY_PIXEL),
    fit("mlp", SKLEARN, "medium-30k", EVERY_PIXEL),
    job("train-auto-30k", "medium-30k", f"{TRAIN} -m auto"),
    job("train-forest-cv", "small", f"{TRAIN} -m forest --cv 5", SKLEARN, agreement=0.9),
    job(
        "train-svm-grid", "small", f"{TRAIN} -m svm --grid c=1 --grid c=100", SKLEARN, agreement=0.9
    ),
    job("train-report", "small", f"{TRAIN} --report PAGE", MATPLOTLIB, agreement=0.9),
    # No library has this search. A unit of its budget takes at most about a second of one core.
    job("train-auto-medium", "medium", f"{TRAIN} -m auto"),
    job("train-auto", "small", f"{TRAIN} -m auto -p budget=10", seconds=10),
    # Maps
    job("accuracy-report", "landsat", "accuracy MAP -l POINTS --report PAGE", MATPLOTLIB),
    job("accuracy-x10", "landsat-x10", ACCURACY, NUMPY),
    job("sample-x10", "landsat-x10", SAMPLE),
    job("compare-maps", "landsat", "compare MAP RIVAL -l POINTS --json", NUMPY),
    job("compare-methods", "small", METHODS, SKLEARN),
    job("smooth-landsat", "landsat", f"{SMOOTH} --majority 3", SCIPY, GRASS),
    job("smooth-landsat-grass", "landsat", f"{SMOOTH} --majority 3", GRASS, ratio=4),
    job("change-landsat", "landsat", CHANGE, NUMPY, ratio=5, agreement=0.95),
    job("change-textbook", "medium", CHANGE, TEXTBOOK_IRMAD, ratio=5, agreement=0.95),
    job("change-maps", "landsat", "change MAP RIVAL -o OUTPUT", seconds=2),
    job("areas-zones", "landsat", "areas MAP --zones ZONES -o TABLE", EXACTEXTRACT),
    job("polygons-gpkg", "float32", "polygons MAP -o PACKAGE", GDAL),
    job("polygons-shp", "float32", "polygons MAP -o SHAPEFILE", GDAL),
    job("sieve-clusters", "medium", "smooth SPECKLED -o OUTPUT --sieve 50", GDAL, agreement=0.5),
    beside("smooth-landsat", "growth-smooth", "landsat-x10", f"{SMOOTH} --majority 3"),
    # Signatures
    job("signatures-rank", "hyper", "signatures rank IMAGE -l LABELS --json", SCIPY),
    job(
        "signatures-plot",
        "small",
        "signatures plot MODEL IMAGE -l LABELS --out-dir PLOTS",
        MATPLOTLIB,
    ),
    # Scenes that nothing was tuned to: grown, then as they are
    apply("maxlike", "jasper", GAUSSIAN),
    cluster("kmeans", "slovenia"),
    cluster("isodata", "jasper"),
    apply("forest", "gewata", INTEL),
    apply("knn", "gewata", INTEL),
    apply("svm", "slovenia", INTEL),
    apply("mlp", "slovenia", PLAIN),
    apply("forest", "jasper", INTEL),
    apply("svm", "jasper", INTEL),
    apply("boost", "real-gewata", BOOSTERS),
]
BY_NAME = {case.name: case for case in CASES}
