"""Each flag, declared once for all the commands that take it."""

from typing import Any

from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.limits import TRACE_MIB


class Flag(NamedTuple):
    name: str
    """Of its value, as the Python keyword is spelt."""
    spellings: tuple[str, ...]
    metavar: str | None
    """None for a switch."""
    help: str
    kind: type = str
    """`str`, `int` or `float`, or `list` for one that may be given again."""
    choices: tuple[str, ...] = ()
    default: Any = None
    is_required: bool = False
    names_a_finding: bool = False
    """The shell completes it with their names."""


class Panel(NamedTuple):
    """Flags that `--help` shows together."""

    title: str | None
    flags: tuple[Flag, ...]


def switch(name: str, spelling: str, help: str) -> Flag:
    """A flag that takes no value."""
    return Flag(name, (spelling,), None, help, bool, default=False)


def out(help: str) -> Flag:
    """`-o`, whose help differs from command to command."""
    return Flag("out", ("-o", "--out", "--output"), "OUT", help, is_required=True)


FORMAT = Flag("format", ("--format",), "FORMAT", "text, json or github.", str, ("text", "json", "github"), "text")
ALL = switch("everything", "--all", "One line a tensor; nothing folded or cut.")
FORCE = switch("force", "--force", "Replace the file if it exists.")
DRY_RUN = switch("dry_run", "--dry-run", "Show the plan, and write nothing.")
AGAINST = Flag("against", ("--against",), "TARGET", "A crate, a manifest or another checkpoint.")
TO = Flag("to", ("--to",), "pytorch", "Write PyTorch's names and layouts, by the model's layers.", choices=("pytorch",))
SAVE_RULES = Flag("save_rules", ("--save-rules",), "FILE", "Write the given and suggested rules, as .toml or .rs.")
RTOL = Flag("rtol", ("--rtol",), "X", "Values agree if they differ by at most this, relative to their L2 norm.", float)
CALLS = Flag("calls", ("--calls",), "N", "How many calls of the model to record.", int, default=1)
MAX_MIB = Flag("max_mib", ("--max-mib",), "N", "The cap on its size.", float, default=TRACE_MIB)

RULES = Panel(
    "Rules",
    (
        Flag("rules", ("-r", "--rules"), "FILE", "A rules file, or a folder of migrations. Files run first.", list),
        Flag("drop", ("--drop",), "PATTERN", "Drop these tensors.", list),
        Flag("rename", ("--rename",), "OLD=NEW", "Rename whole segments. All renames happen at once.", list),
        Flag("regex", ("--regex",), "'FROM=>TO'", "Rename as Burn's KeyRemapper does.", list),
        Flag("cast", ("--cast",), "DTYPE", "Convert all floats (f32, f16, bf16), or all ints (i32, i64).", list),
        Flag(
            "from_",
            ("--from",),
            "CONVENTION",
            "burn or pytorch, where SOURCE does not show it.",
            choices=("burn", "pytorch"),
        ),
        Flag("with_", ("--with",), "FILE", "Add an adapter's tensors, or a fresh checkpoint's for new layers.", list),
    ),
)
MODEL = Panel(
    "The Rust model",
    (
        Flag("module", ("--module",), "NAME", "The root module's type."),
        Flag("init", ("--init",), "EXPR", "Rust that builds it, such as 'Net::new(10, device)'."),
        Flag("config", ("--config",), "FILE", "Its saved config; FILE#a.b picks a section."),
        Flag("config_type", ("--config-type",), "NAME", "The config's Rust type."),
        Flag("features", ("--features",), "LIST", "Cargo features to turn on.", list),
    ),
)

IGNORE = Flag("ignore", ("--ignore",), "PATTERN", "Leave these names out of the comparison, on both sides.", list)
LOADER = Flag(
    "loader",
    ("--loader",),
    "LOADER",
    "record (load_file), store, adapter-store or pytorch-store, in place of the program's own load.",
    choices=("record", "store", "adapter-store", "pytorch-store"),
)
BURN = Flag("burn", ("--burn",), "VERSION", "The release that will load it. Default: the crate's, else the newest.")
TRAINED_WITH = Flag(
    "trained_with",
    ("--trained-with",),
    "FILE",
    "The config or manifest saved with the weights, to catch silent changes.",
)
IDS = Flag("ids", ("--ids",), "DATA", "Token ids that must fit an embedding, as LAYER=DATA or DATA.", list)
LABELS = Flag("labels", ("--labels",), "DATA", "Labels that must fit an output layer, likewise.", list)
ALLOW = Flag("allow", ("--allow",), "FINDING", "Lower a finding to a note.", list, names_a_finding=True)
STRICT = switch("strict", "--strict", "Fail on warnings too.")
