"""Sizes that come from clap's arguments."""

import pytest

from tests.rust.programs import checked, errors, program

ARGUMENTS = """
use clap::{Args, Parser, Subcommand, ValueEnum};
const BASE: usize = 2;
const HEADS: &str = "3";
#[derive(Clone, ValueEnum)]
enum Size { Small, ExtraLarge }
#[derive(Args)]
struct Shape {
    #[arg(long = "dim", default_value_t = usize::max(BASE * 4, 1))]
    width: usize,
    /// How many, at most
    #[clap(short, default_value = HEADS)]
    heads: u32,
}
#[derive(Subcommand)]
enum Command { Train, Infer { #[arg(long, value_delimiter = ',', default_value = "5,6")] layers: Vec<usize> } }
#[derive(Parser)]
struct Cli {
    #[command(flatten)] shape: Shape,
    #[command(subcommand)] command: Command,
    #[arg(long, value_enum, default_value = "extra-large")] size: Size,
    #[arg(long)] extra: Option<usize>,
    #[arg(long)] required: usize,
    #[arg(long, default_value = "4", value_parser = doubled)] doubled: usize,
    #[arg(long, default_value = "settings/net.json")] config: PathBuf,
}
"""


def cli(folder, width, files=None):
    return program(folder, f"let cli = Cli::parse(); {width}", ARGUMENTS, files)


@pytest.mark.parametrize(
    ("code", "width", "named"),
    [
        ("cli.shape.width * cli.shape.heads as usize", 24, "(--dim 8 -h 3)"),
        ('std::env::var("WIDTH").ok().and_then(|text| text.parse().ok()).unwrap_or(5)', 5, "(no $WIDTH)"),
        ("match cli.size { Size::Small => 2, Size::ExtraLarge => cli.shape.width }", 8, "(--dim 8)"),
        ("cli.extra.unwrap_or(7)", 7, "(no --extra)"),
        ("match cli.command { Command::Infer { layers } => layers[1], _ => return Ok(()) }", 6, "(--layers 5,6)"),
    ],
)
def test_defaults_count_as_one_preset_and_are_called_so(tmp_path, code, width, named):
    location = cli(tmp_path, code)
    result = checked(location, tmp_path, width)
    assert result["ok"] and any(f"the command line's defaults {named}" in note for note in result["notes"])
    assert errors(checked(location, tmp_path, width + 1)) == {"unchecked"}


@pytest.mark.parametrize("argument", ["required", "doubled"])
def test_an_argument_with_no_plain_default_stays_open(tmp_path, argument):
    assert errors(checked(cli(tmp_path, f"cli.{argument}"), tmp_path, 4)) == {"unchecked"}


def test_a_paths_default_finds_the_config_unless_the_checkpoint_has_its_own(tmp_path):
    files = {"settings/net.json": '{"width": 6, "scale": 1.0}', "old/net.json": '{"width": 5, "scale": 1.0}'}
    location = cli(tmp_path, "Saved::load(&cli.config)?.width", files)
    assert checked(location, tmp_path / "new", 6)["ok"]
    assert checked(location, tmp_path / "old", 5)["ok"]


def test_defaults_that_settle_nothing_are_not_mentioned(tmp_path):
    location = program(tmp_path, "let given: Vec<String> = std::env::args().collect(); given[2].parse().unwrap()")
    result = checked(location, tmp_path, 4)
    assert errors(result) == {"unchecked"} and not any("line's defaults" in note for note in result["notes"])
