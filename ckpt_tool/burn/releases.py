"""Burn's releases, and what each of them can do.

Code elsewhere never compares a version with a number. It asks whether the release has a capability that is named here:

    if burn in releases.RECORDERS: ...

To add a release, list it in `PUBLISHED` and give each change a `Span`.
"""

from functools import cache

from ckpt_tool.core.version import BurnVersion

PUBLISHED = """
    0.13.0 0.13.1 0.13.2
    0.14.0
    0.15.0
    0.16.0 0.16.1
    0.17.0 0.17.1
    0.18.0
    0.19.0 0.19.1
    0.20.0-pre.1 0.20.0-pre.2 0.20.0-pre.3 0.20.0-pre.4 0.20.0-pre.5 0.20.0-pre.6 0.20.0 0.20.1
    0.21.0-pre.1 0.21.0-pre.2 0.21.0-pre.3 0.21.0-pre.4 0.21.0-pre.5 0.21.0
    0.22.0-pre.1 0.22.0-pre.2 0.22.0-pre.3 0.22.0-pre.4 0.22.0 0.22.1
    0.23.0-pre.1
"""
"""The versions of the `burn` crate, oldest first, one series a line."""


def _version(text: str) -> BurnVersion:
    version = BurnVersion.parse(text)
    assert version, text
    return version


@cache
def published() -> tuple[BurnVersion, ...]:
    """Every version that cargo could choose, oldest first."""
    return tuple(map(_version, PUBLISHED.split()))


SERIES = tuple(_version(line.split()[-1]) for line in PUBLISHED.strip().splitlines())
"""The last release of each series. These are the ones that `ckpt` is tested against."""
OLDEST = SERIES[0]
LATEST = SERIES[-1]
"""The newest release that `ckpt` knows, which may be a pre-release."""
DEFAULT = max(release for release in SERIES if not release.is_prerelease)
"""The release that is assumed when nothing names one."""


@cache
def nearest(burn: BurnVersion) -> BurnVersion:
    """The tested release of the same series. One outside the known series gets the oldest or the latest."""
    for release in SERIES:
        if burn.series <= release.series:
            return release
    return LATEST


def start_of(minor: int) -> BurnVersion:
    """A bound that lies before every release of 0.`minor`, its pre-releases included."""
    return BurnVersion(0, minor, 0, pre=0)


class Span:
    """The releases from `since` and before `before`. A number stands for the start of that series."""

    def __init__(self, since: int | BurnVersion | None = None, before: int | BurnVersion | None = None) -> None:
        self.since = start_of(since) if isinstance(since, int) else since
        self.before = start_of(before) if isinstance(before, int) else before

    def __contains__(self, burn: BurnVersion) -> bool:
        if self.since is not None and burn < self.since:
            return False
        return self.before is None or burn < self.before


ALWAYS = Span()

# Ways to load a file.
RECORDERS = Span(before=22)
"""`Recorder`s, which read and write .mpk, .json and .bin records. A Learner's checkpoints are such records."""
BURNPACK_RECORDS = Span(22)
"""`load_file` and the Learner read .bpk."""
TRAINING_RESULT = Span(19)
"""Training gives a result that holds the model. Earlier it gave the model itself."""
STORES = Span(19)
"""burn-store: `BurnpackStore`, `SafetensorsStore`, `PytorchStore` and `KeyRemapper`."""
PYTORCH_RECORDER = Span(before=21)
"""burn-import's `PyTorchFileRecorder`."""
SAFETENSORS_RECORDER = Span(18, before=21)
"""burn-import's `SafetensorsFileRecorder`."""

# What the stores do.
STORES_KEEP_DTYPES = Span(20)
"""A loaded tensor has the file's dtype. Earlier it was converted to the backend's."""
UNNUMBERED_TUPLES = Span(19, before=20)
"""The stores give the items of a tuple no index in their paths."""
PYTORCH_PATH_REWRITES = Span(20)
"""`PytorchStore` skips enum variants and closes gaps in indices, unless told not to."""
NORMS_UNDER_PYTORCH_NAMES = {"BatchNorm": Span(20), "LayerNorm": Span(20), "GroupNorm": Span(20), "RmsNorm": Span(22)}
"""When the PyTorch adapter finds each norm's `gamma` and `beta` under `weight` and `bias`."""
PYTORCH_STREAMS = Span(BurnVersion(0, 21))
"""`PytorchStore` reads the format from before PyTorch 1.6."""
NEW_PYTORCH_READER = Span(BurnVersion(0, 22))
"""`PytorchStore`'s rewritten reader, which follows strides and looks inside lists and modules."""
FILTERS_ON_PATHS = Span(20)
"""Every store tests its filter on the model's paths. Earlier `PytorchStore` tested the file's keys, and
`SafetensorsStore` nothing."""
FILTERED_IS_NOT_MISSING = Span(23)
"""A parameter that a store's filter leaves out need not be in the file."""

# How files are spelled.
RECORD_MARKER = Span(13, before=22)
"""A record must have the field `_b`, beside `metadata` and `item`."""
TENSOR_BYTES = Span(14)
"""A record holds a tensor as bytes and a dtype. Earlier it was a list of numbers."""
U16_DTYPE = Span(16)
FLEX32_DTYPE = Span(17)
"""Each of these two moved the numbers that bincode stores for later dtypes."""
ALIGNED_BURNPACK = Span(BurnVersion(0, 20, 0, pre=5))
BOOL_STORES = Span(21)
"""The dtype Bool says how it is stored, as in `{"Bool": "Native"}`."""
LARGER_BURNPACK = Span(23)
"""A burnpack file may hold 500 GiB, up from 100."""
TWO_LEVEL_QUANTIZATION = Span(BurnVersion(0, 22, 0, pre=3))

# Models and configs.
BACKEND_GENERICS = Span(before=22)
"""Modules and tensors name their backend, as in `Linear<B>`."""
CONSTANT_WITHOUT_BACKEND = Span(before=21)
"""`derive(Module)` saves nothing of a type that has no parameter called `B`."""
COLUMN_LAYOUT = Span(19)
"""A `Linear` may store its weight as [out, in]."""
