"""The models of the older referees, as a crate of one series without the referee around them."""

from pathlib import Path

CRATES = Path(__file__).parents[1] / "conformance"
FEATURES = (14, 15, 18, 19, 20, 21)


def write_crate(folder, minor, file, more=""):
    """`file` is one of shared/series, and `more` is Rust to add to it."""
    batch_norm = "burn::nn::BatchNorm<B, 2>" if minor < 19 else "burn::nn::BatchNorm<B>"
    source = (CRATES / "shared/series" / file).read_text()
    source = source.replace("use super::BatchNorm2d;", f"type BatchNorm2d<B> = {batch_norm};")
    (folder / "src").mkdir(exist_ok=True)
    (folder / "src/lib.rs").write_text(source + more)
    enabled = ", ".join(f'"since-{since}"' for since in FEATURES if since <= minor)
    declared = "".join(f"since-{since} = []\n" for since in FEATURES)
    manifest = f'[package]\nname = "m"\n[dependencies]\nburn = "0.{minor}"\n[features]\ndefault = [{enabled}]\n'
    (folder / "Cargo.toml").write_text(manifest + declared)
    return folder
