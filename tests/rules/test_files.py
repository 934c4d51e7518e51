import pytest

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.pattern import escape
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.rules import model
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.fields import rename_pair
from ckpt_tool.rules.flags import from_flags
from ckpt_tool.rules.parsing import parse_rules
from ckpt_tool.rules.printing import to_flags, to_toml
from ckpt_tool.rules.verbs import VERBS

EVERY_VERB = r"""version = 1
convention = "burn"

[[rule]]
rename."fc" = "encoder"
rename."layers.{i}" = "blocks.{i}"
undecided = true

[[rule]]
regex = '^features\.(\d+)'
to = "f.$1"

[[rule]]
renumber = "features"
shift = -2

[[rule]]
copy = "embed.weight"
to = "head.weight"

[[rule]]
drop = ["a", "**.b"]
optional = true

[[rule]]
keep = "encoder"

[[rule]]
cast = "**"
to = "bf16"

[[rule]]
transpose = "w"
axes = [0, 2, 1]

[[rule]]
reshape = "w"
shape = [64, -1]

[[rule]]
split = "qk.{p}"
into = ["q.{p}", "k.{p}"]
axis = 1
sizes = [1, 2]

[[rule]]
concat = ["q.{p}", "k.{p}"]
to = "qk.{p}"
axis = 0

[[rule]]
fill = "head.bias"
shape = [3]
dtype = "f32"
value = 0.5

[[rule]]
grow = "e"
size = 9
axis = 0
init = "mean"

[[rule]]
split = "qkv.{p}"
into = ["q.{p}", "k.{p}", "v.{p}"]
axis = 0
groups = 4

[[rule]]
concat = ["q.bias", "k.bias"]
to = "qk.bias"
axis = 0
sizes = [8, 4]
groups = 2
absent = "zeros"

[[rule]]
rotary = ["q", "k"]
head_size = 8
to = "pairs"
channels = 4
axis = 0

[[rule]]
add = "**.gamma"
value = 1

[[rule]]
scale = "**.weight"
by = "weight_scale"
block = [128, 128]
zero = "weight_zero_point"

[[rule]]
fold = "**"
kind = "lora"
alpha = 16.0

[[config]]
default."scale" = 1.0

[[config]]
drop = ["old"]
"""


def test_every_verb_prints_as_it_was_read():
    rule_set = parse_rules(EVERY_VERB, "r.toml")
    assert {type(rule) for rule in rule_set.rules} == set(VERBS)
    assert to_toml(rule_set) == EVERY_VERB


@pytest.mark.parametrize("name", ['a"b', "a\\b", "a'\\b", "line\nbreak", "\x1b[0m", "层", "a*{b}", "a\x7f"])
def test_any_name_survives_printing(name):
    rule = model.Rename((rename_pair(escape(name), escape(name + "x")),), comment=name)
    assert parse_rules(to_toml(model.RuleSet((rule,))), "r.toml").rules == (rule,)


@pytest.mark.parametrize(
    ("rules", "transposed"),
    [
        (['transpose = "w"'], True),
        (['transpose = "w"', 'transpose = "w"\naxes = [1, 0]'], False),
        (['reshape = "w"\nshape = [2, 2, 4]', 'transpose = "w"\naxes = [1, 0, 2]'], False),
    ],
)
def test_only_a_matrix_transpose_turns_a_weight_round(rules, transposed):
    rule_set = parse_rules("".join(f"[[rule]]\n{rule}\n" for rule in rules), "r.toml")
    applied = apply_rules(Checkpoint("m.json", None, {"w": Tensor((4, 4), DType.F32)}), [rule_set])
    assert applied.origins["w"].transposed is transposed


def test_a_dotted_name_needs_no_quotes():
    quoted, bare = (parse_rules(f'[[rule]]\nrename.{key} = "b"', "r").rules for key in ('"a.0.w"', "a.0.w"))
    assert quoted == bare


def test_flags_print_as_flags_only_in_the_order_that_they_run():
    rules = from_flags(["x"], ["a=b"], ["^b=>c"], ["f16"]).rules
    assert to_flags(rules) == ["--drop", "x", "--rename", "a=b", "--regex", "^b=>c", "--cast", "f16"]
    assert to_flags(rules[1::-1]) is None


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ('version = 2\n[[rule]]\ndrop = "a"', 1, "Upgrade"),
        ('[[rules]]\ndrop = "a"', 1, "Did you mean: 'rule'?"),
        ('[[rule]]\ndrop = "a"\n\n[[rule]]\nrenme.a = "b"', 5, "Did you mean: 'rename'?"),
        ('[[rule]]\ndrop = "a"\noptinal = true', 3, "Did you mean: 'optional'?"),
        ('[[rule]]\ndrop = "a"\nkeep = "b"', 3, "one verb"),
        ('[[rule]]\ncopy = "a"', 1, "to is missing"),
        ("[[rule]]\nrename.a = {}", 2, "text in quotes"),
        ("[[rule]]\ndrop = \u201ca\u201d", 2, "curly quotes"),
        ('[[rule]]\nrename = "a"', 2, 'rename."name"'),
        ('[[rule]]\nrename.a = "b"\nrename."c.*" = "d.*"', 3, "cannot hold a *"),
        ('[[rule]]\nregex = "^a\\."\nto = "b"', 2, "single quotes"),
        ("[[rule]]\nregex = '(?<=a)b'\nto = 'b'", 2, "look"),
        ('[[rule]]\ncast = "a"\nto = "f17"', 2, "Choose from"),
        ('[[rule]]\ndrop = ""', 2, "empty pattern"),
        ("\n", 1, "file is empty"),
        ('[[rule]]\ngrow = "a"\nsize = "9"', 3, "whole number"),
        ('[[rule]]\nsplit = "a"\ninto = ["b", "c"]\nsizes = [1]', 4, "one size for each"),
        ('[[rule]]\nrotary = "a"\nhead_size = 8\nchannels = 3', 4, "cannot rotate 3"),
        ('[[rule]]\nrotary = "a"\nhead_size = 8\nto = "half"', 4, '"pairs" or "halves"'),
        ('[[rule]]\nadd = "a"\nvalue = nan', 3, "out of range"),
        ('[[rule]]\nadd = "a"\nvalue = true', 3, "must be a number"),
        ('[[rule]]\nscale = "a"\nby = 2\nblock = [2]', 4, "`by` is a number"),
        ('[[rule]]\nfold = "a"', 1, "kind is missing"),
        ('[[rule]]\nfold = "a"\nkind = "weight_norm"\nalpha = 2', 4, 'kind = "lora"'),
        ('[[rule]]\nsplit = "a"\ninto = ["b", "c"]\ngroups = 0', 4, "at least 1"),
        ('[[rule]]\nfill = "a"\nshape = [1]\ndtype = "i32"\nvalue = 0.5', 5, "not a value of I32"),
    ],
)
def test_a_mistake_is_reported_at_its_line(text, line, said):
    with pytest.raises(CkptError) as caught:
        parse_rules(text, "r.toml")
    assert said in str(caught.value)
    assert caught.value.place.line == line


@pytest.mark.parametrize(
    ("rule", "paths"),
    [
        ('rename."l.{i}" = "b.{i}"', ["b.2.conv", "b.2.pool"]),
        ('rename."**.pool" = "down"', ["l.2.conv", "l.2.down"]),
        ('rename."l.2.conv.weight" = "stem.weight"', ["l.2.pool", "stem"]),
        ("regex = '^l\\.'\nto = 'b.'", ["b.2.conv", "b.2.pool"]),
        ('renumber = "l"', ["l.0.conv", "l.0.pool"]),
        ('drop = "l"', []),
    ],
)
def test_settings_follow_their_layers(rule, paths):
    tensors = dict.fromkeys(["l.2.conv.weight", "head.weight"], Tensor((1,), DType.F32))
    settings = {"l.2.conv": {"stride": 2}, "l.2.pool": {"stride": 3}}
    rules = parse_rules(f"[[rule]]\n{rule}\noptional = true", "r.toml")
    applied = apply_rules(Checkpoint("m.json", None, tensors, settings=settings), [rules])
    assert sorted(applied.checkpoint.settings) == paths
