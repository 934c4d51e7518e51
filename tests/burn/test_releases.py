import pytest

from ckpt_tool.burn import releases
from ckpt_tool.core.version import BurnVersion

version = BurnVersion.parse


def test_releases_are_listed_in_order_with_no_series_left_out():
    assert list(releases.published()) == sorted(set(releases.published()))
    assert [release.minor for release in releases.SERIES] == list(range(13, releases.LATEST.minor + 1))


def test_the_default_is_the_newest_stable_release():
    stable = [release for release in releases.published() if not release.is_prerelease]
    assert stable[-1] == releases.DEFAULT


@pytest.mark.parametrize(
    ("given", "tested"),
    [("0.8", "0.13.2"), ("0.16.0", "0.16.1"), ("0.22.0-pre.4", "0.22.1"), ("0.23", "0.23.0-pre.1")],
)
def test_a_release_is_judged_as_the_last_of_its_series(given, tested):
    assert releases.nearest(version(given)) == version(tested)


def test_a_release_from_the_future_is_judged_as_the_latest():
    assert releases.nearest(version("1.0")) == releases.LATEST


def test_a_span_counts_the_prereleases_of_a_series():
    span = releases.Span(19, before=21)
    inside = [text for text in ("0.18.9", "0.19.0-pre.1", "0.20.1", "0.21.0-pre.1") if version(text) in span]
    assert inside == ["0.19.0-pre.1", "0.20.1"]
