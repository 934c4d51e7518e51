"""Which release a crate is built with. The requirements' answers follow the Cargo book's rules."""

import pytest

from ckpt_tool.core.crate_release import Evidence
from ckpt_tool.rust.index.cargo.release import crate_around
from tests.rust.crates import cargo, write

GIT = 'git = "https://example.com/burn"'


def lock(*versions, source="registry+https://example.com/index"):
    return "".join(
        f'[[package]]\nname = "burn"\nversion = "{version}"\nsource = "{source}"\n\n' for version in versions
    )


def release(folder, files):
    write(folder, files)
    found = crate_around(folder / "weights.bpk")
    return (found.version and str(found.version), found.evidence)


@pytest.mark.parametrize(
    ("requirement", "version", "evidence"),
    [
        ("0.20", "0.20.1", Evidence.PINNED),
        ("0.13.0", "0.13.2", Evidence.PINNED),
        ("=0.20.0", "0.20", Evidence.PINNED),
        ("=0.20", "0.20.1", Evidence.PINNED),
        ("~0.19", "0.19.1", Evidence.PINNED),
        ("0.17.*", "0.17.1", Evidence.PINNED),
        ("0.21.0-pre.1", "0.21", Evidence.PINNED),
        ("=0.22.0-pre.4", "0.22.0-pre.4", Evidence.PINNED),
        ("0.23.0-pre.1", "0.23.0-pre.1", Evidence.PINNED),
        ("0.9", "0.9", Evidence.PINNED),
        ("0.40.2", "0.40.2", Evidence.PINNED),
        (">=0.19, <0.22", "0.21", Evidence.RANGE),
        (">0.18, <=0.20", "0.20.1", Evidence.RANGE),
        (">= 0.22", "0.22.1", Evidence.RANGE),
        ("*", "0.22.1", Evidence.RANGE),
        ("0", "0.22.1", Evidence.RANGE),
        ("soon", None, Evidence.NONE),
    ],
)
def test_with_no_lock_file_it_is_the_newest_that_the_requirement_allows(tmp_path, requirement, version, evidence):
    assert release(tmp_path, {"Cargo.toml": cargo(burn=f'"{requirement}"')}) == (version, evidence)


@pytest.mark.parametrize(
    ("entry", "locked", "expected"),
    [
        ('">=0.19"', lock("0.20.0"), ("0.20", Evidence.PINNED)),
        ('"0.21.0-pre.1"', lock("0.21.0-pre.3"), ("0.21.0-pre.3", Evidence.PINNED)),
        ('"0.20.1"', lock("0.20.0"), ("0.20.1", Evidence.PINNED)),
        ('"0.18"', lock("0.18.0", "0.21.0"), ("0.18", Evidence.PINNED)),
        (f"{{ {GIT} }}", lock("0.19.0", source="git+https://example.com/burn#abc"), ("0.19", Evidence.GIT)),
        (f'{{ {GIT}, rev = "abc" }}', "", (None, Evidence.GIT)),
        (f'{{ {GIT}, version = "0.18" }}', "", ("0.18", Evidence.GIT)),
        (f'{{ {GIT}, tag = "v0.17.0" }}', "", ("0.17", Evidence.PINNED)),
        (f'"0.20"\n[patch.crates-io]\nburn = {{ {GIT} }}', lock("0.20.0"), ("0.20", Evidence.GIT)),
        ('{ path = "burn" }', "", ("0.21.0-pre.2", Evidence.LOCAL_COPY)),
    ],
)
def test_the_lock_file_and_the_source_of_the_dependency_count(tmp_path, entry, locked, expected):
    checkout = '[package]\nname = "burn"\nversion.workspace = true\n[workspace.package]\nversion = "0.21.0-pre.2"'
    files = {"Cargo.toml": cargo(burn=entry), "Cargo.lock": locked, "burn/Cargo.toml": checkout}
    assert release(tmp_path, files) == expected


def test_a_crate_outside_the_workspace_does_not_use_its_lock_file(tmp_path):
    write(tmp_path, {"Cargo.toml": '[workspace]\nexclude = ["apart"]', "Cargo.lock": lock("0.20.0")})
    assert release(tmp_path / "apart", {"Cargo.toml": cargo(burn='"0.20"')}) == ("0.20.1", Evidence.PINNED)


def test_a_workspace_says_when_its_members_differ(tmp_path):
    files = {"a/Cargo.toml": cargo("a", '"0.18"'), "b/Cargo.toml": cargo("b", '"0.21"')}
    write(tmp_path, files | {"Cargo.toml": '[workspace]\nmembers = ["a", "b"]'})
    found = crate_around(tmp_path)
    assert (str(found.version), list(map(str, found.of_other_members)), found.place.line) == ("0.18", ["0.21"], 5)
