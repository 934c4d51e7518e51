"""Sizes that come from the files that a program reads."""

import json

import pytest

from tests.rust.crates import read, shapes, write
from tests.rust.programs import checked, errors, program

ITEMS = """
#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run { #[serde(alias = "d")] hidden_size: usize, #[serde(default = "two")] heads: usize, name: Option<String> }
fn two() -> usize { 2 }
#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Size { One(usize), Many(Vec<usize>) }
#[derive(serde::Deserialize)]
enum Kind { Small, Wide(usize) }
#[derive(serde::Deserialize)]
struct Nested { #[serde(flatten)] run: Run, kind: Kind, labels: HashMap<u32, String> }
#[derive(serde::Deserialize)]
struct Own { a: usize, b: usize, c: usize }
impl Default for Own { fn default() -> Self { parse("data").unwrap() } }
fn parse<T: serde::de::DeserializeOwned>(path: impl AsRef<Path>) -> anyhow::Result<T> {
    Ok(serde_json::from_reader(BufReader::new(fs::File::open(path.as_ref())?))?)
}
"""
SAVED = '{"width": 6, "scale": 1.0}'
RUN = '{"hiddenSize": 3}'
TOKENIZER = json.dumps(
    {
        "model": {"vocab": {"a": 0, "b": 1, "[PAD]": 2, "c": 3, "d": 4}},
        "added_tokens": [{"id": 2, "content": "[PAD]"}, {"id": 5, "content": "[NEW]"}],
    }
)
UNIGRAM = json.dumps({"model": {"vocab": [[letter, -1.0] for letter in "abcdef"]}})
TEXT = 'let text = fs::read_to_string("data")?;'
VALUE = TEXT + "let v: serde_json::Value = serde_json::from_str(&text)?;"
PRODUCT = "run.hidden_size * run.heads"


def width_of(folder, code, files):
    return shapes(read(program(folder, code, ITEMS, files)))["fc.weight"][0]


@pytest.mark.parametrize(
    ("code", "data"),
    [
        ('Saved::load("data")?.width', SAVED),
        ('Saved::load_binary(include_bytes!("../data")).unwrap().width', SAVED),
        ('Saved::load(Path::new(env!("CARGO_MANIFEST_DIR")).join("data")).expect("no").width', SAVED),
        (f'let run: Run = serde_json::from_str(include_str!("../data")).context("bad")?; {PRODUCT}', '{"d": 3}'),
        (f'let run: Run = parse("data")?; {PRODUCT}', RUN),
        (f'let run = serde_json::from_slice::<Run>(&fs::read("data")?)?; {PRODUCT}', RUN),
        (
            'let mut text = String::new(); fs::File::open("data")?.read_to_string(&mut text)?;'
            f"let run: Run = toml::from_str(&text).map_err(|e| e.to_string())?; {PRODUCT}",
            "hiddenSize = 6\nheads = 1",
        ),
        (f"{TEXT} let run: Run = serde_yaml::from_str(&text)?; {PRODUCT}", "hiddenSize: 0x3 # hex\nname: no"),
        (
            f"{TEXT} let n: Nested = serde_yaml::from_str(&text)?;"
            "match n.kind { Kind::Wide(by) => by * n.run.hidden_size + n.labels.len(), _ => 0 }",
            "d: 2\nkind: !Wide 2\nlabels: {0: cat, 1: dog}",
        ),
        ("Own::default().b", '{"a": 1, "b": 6, "c": 1}'),
        ('match parse::<Size>("data")? { Size::One(n) => n, Size::Many(all) => all.iter().sum() }', "[2, 4]"),
        (VALUE + 'v["model"]["sizes"][1].as_u64().unwrap() as usize', '{"model": {"sizes": [1, 6]}}'),
        (VALUE + 'v.get("absent").and_then(|n| n.as_u64()).unwrap_or(6) as usize', "{}"),
        (VALUE + 'v.pointer("/labels").unwrap().as_array().unwrap().len()', '{"labels": [1, 2, 3, 4, 5, 6]}'),
        (VALUE + 'serde_json::from_value::<Saved>(v["model"].clone())?.width', f'{{"model": {SAVED}}}'),
        ('parse::<HashMap<String, u32>>("data")?.len() - 4994', json.dumps({str(n): n for n in range(5000)})),
        ('tokenizers::Tokenizer::from_file("data").unwrap().get_vocab_size(true)', TOKENIZER),
        ('tokenizers::Tokenizer::from_file("data").unwrap().get_vocab_size(false) + 1', TOKENIZER),
        ('tokenizers::Tokenizer::from_bytes(include_bytes!("../data"))?.get_vocab(true).len()', UNIGRAM),
        (TEXT + "text.lines().filter(|line| !line.is_empty()).count()", "a\nb\r\nc\n\nd\ne\nf\n"),
        ('BufReader::new(fs::File::open("data")?).lines().map(|line| line.unwrap()).count() / 100', "word\n" * 600),
    ],
    ids=lambda value: value[:60],
)
def test_a_size_is_read_from_the_projects_file(tmp_path, code, data):
    assert width_of(tmp_path, code, {"data": data}) == 6


@pytest.mark.parametrize(
    ("code", "data"),
    [
        ('Saved::load("other")?.width', SAVED),
        ('Saved::load("data")?.width', '{"scale": 1.0}'),
        ('Saved::load("data").map(|saved| saved.width).unwrap_or(4)', '{"width": 6}'),
        ('let mut t = tokenizers::Tokenizer::from_file("data")?; t.add_tokens(&more); t.get_vocab_size(true)', UNIGRAM),
        ('tokenizers::Tokenizer::from_file("data")?.get_vocab_size(true)', SAVED),
        (f"{TEXT} let run: Run = serde_yaml::from_str(&text)?; {PRODUCT}", "&a [*a]"),
    ],
    ids=lambda value: value[:60],
)
def test_a_size_that_the_file_does_not_settle_stays_open(tmp_path, code, data):
    assert width_of(tmp_path, code, {"data": data}) is None


def test_a_program_with_a_fallback_takes_the_config_that_is_there(tmp_path):
    code = 'let path = Path::new("c.json"); if path.exists() { Saved::load(path)?.width } else { 4 }'
    assert width_of(tmp_path / "with", code, {"c.json": SAVED}) == 6
    assert width_of(tmp_path / "without", code, {}) is None


def test_no_file_outside_the_project_and_the_checkpoints_folder_is_read(tmp_path):
    write(tmp_path, {"outside.json": SAVED})
    for number, path in enumerate(["../outside.json", (tmp_path / "outside.json").as_posix(), "link.json"]):
        location = program(tmp_path / f"crate{number}", f'Saved::load("{path}")?.width')
        (tmp_path / f"crate{number}/link.json").symlink_to(tmp_path / "outside.json")
        assert errors(checked(location, tmp_path / "weights", 6)) == {"unchecked"}


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ('format!("{dir}/config.json")', "config.json"),
        ('PathBuf::from(&dir).join("net.json")', "net.json"),
        ('format!("{dir}.cfg")', "model.cfg"),
        ('"/tmp/elsewhere/net.json"', "net.json"),
        ('hf_hub::api::sync::Api::new()?.model(dir.clone()).get("params.json")?', "params.json"),
        ("&dir", "config.json"),
    ],
)
def test_a_path_from_run_time_is_the_file_of_that_name_beside_the_checkpoint(tmp_path, path, name):
    location = program(tmp_path / "crate", f"Saved::load({path})?.width")
    write(tmp_path / "hub", {name: SAVED})
    result = checked(location, tmp_path / "hub", 6)
    assert result["ok"] and any(f"{name}, beside the checkpoint" in note for note in result["notes"])
    assert errors(checked(location, tmp_path / "hub", 7)) == {"shape-mismatch"}


def test_a_guessed_file_must_have_the_configs_fields(tmp_path):
    location = program(tmp_path / "crate", "Saved::load(&dir)?.width")
    write(tmp_path / "hub", {"config.json": '{"model_type": "bert"}'})
    assert errors(checked(location, tmp_path / "hub", 6)) == {"unchecked"}


@pytest.mark.parametrize(
    ("code", "name", "text"),
    [
        ('Saved::load("c.json")?.width', "new.json", '{"width": 9, "scale": 1.0}'),
        (VALUE.replace('"data"', '"c.json"') + 'v["width"].as_u64().unwrap() as usize', "new.json", '{"width": 9}'),
        (f"{TEXT} let run: Run = toml::from_str(&text)?; run.hidden_size", "new.toml", "d = 9"),
    ],
)
def test_config_stands_for_the_file_wherever_it_is_read(tmp_path, code, name, text):
    location = program(tmp_path, code, ITEMS, {"c.json": SAVED, name: text})
    result = checked(location, tmp_path, 9, config=tmp_path / name)
    assert result["ok"] and not any("not used" in note for note in result["notes"])


def test_config_does_not_stand_for_the_programs_other_files(tmp_path):
    code = 'Saved::load("c.json")?.width + parse::<Run>("run.json")?.hidden_size'
    location = program(tmp_path, code, ITEMS, {"c.json": SAVED, "run.json": RUN, "new.json": '{"d": 4}'})
    assert checked(location, tmp_path, 10, config=tmp_path / "new.json")["ok"]


def test_a_changed_file_is_read_again(tmp_path):
    location = program(tmp_path, 'Saved::load("c.json")?.width', files={"c.json": SAVED})
    assert checked(location, tmp_path, 6)["ok"]
    write(tmp_path, {"c.json": SAVED.replace("6", "7")})
    assert errors(checked(location, tmp_path, 6)) == {"shape-mismatch"}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('{"width": 6}', "missing-field"),
        ('{"width": 6, "scale": "high"}', "wrong-type"),
        ('{"width": 6, "scale": 1.0,}', "invalid-config"),
    ],
)
def test_a_config_that_the_program_would_refuse_fails_the_check(tmp_path, text, code):
    location = program(tmp_path, 'Saved::load("c.json")?.width', files={"c.json": text})
    assert errors(checked(location, tmp_path, 6)) == {code}
    write(tmp_path, {"c.json": SAVED, "given.json": text})
    assert errors(checked(location, tmp_path, 6, config=tmp_path / "given.json")) == {code}


def test_a_file_that_another_branch_would_refuse_does_not_count(tmp_path):
    code = 'if other::trains() { parse::<Run>("c.json")?; return Ok(()); } Saved::load("c.json")?.width'
    assert checked(program(tmp_path, code, ITEMS, {"c.json": SAVED}), tmp_path, 6)["ok"]
