"""A version number of Burn. What each release can do is in `burn/releases.py`."""

import re

from ckpt_tool.core.fields import NamedTuple

_FINAL = 1_000_000  # sorts a release after its pre-releases


class BurnVersion(NamedTuple):
    major: int
    minor: int
    patch: int = 0
    pre: int = _FINAL

    @classmethod
    def parse(cls, text: str) -> "BurnVersion | None":
        """Read `0.21`, `v0.22.1` or `0.20.0-pre.4`; None for anything else."""
        match = re.fullmatch(r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?(?:-[a-z]+\.?(\d{0,4}))?", text.strip(), re.ASCII)
        if not match:
            return None
        major, minor, patch, pre = match.groups()
        return cls(int(major), int(minor), int(patch or 0), _FINAL if pre is None else int(pre or 0))

    @property
    def series(self) -> tuple[int, int]:
        return self.major, self.minor

    @property
    def is_prerelease(self) -> bool:
        return self.pre != _FINAL

    def __str__(self) -> str:
        series = f"{self.major}.{self.minor}"
        if self.is_prerelease:
            return f"{series}.{self.patch}-pre.{self.pre}"
        return f"{series}.{self.patch}" if self.patch else series
