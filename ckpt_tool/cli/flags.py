"""Each flag, declared once for all the commands that take it."""

from typing import Annotated, Literal

from typer import Option

from ckpt_tool.core.finding import Code

_RULES, _MODEL, _VERDICT = "Rules", "The Rust model", "The verdict"


def findings_starting_with(incomplete: str) -> list[str]:
    return [code.value for code in Code if code.startswith(incomplete)]


def _many(name: str, metavar: str, help: str, panel: str, *short: str) -> object:
    return Option(*short, name, metavar=metavar, help=help, rich_help_panel=panel)


Format = Annotated[
    Literal["text", "json", "github"], Option("--format", metavar="FORMAT", help="text, json or github.")
]
All = Annotated[bool, Option("--all", help="One line a tensor; nothing folded or cut.")]
Force = Annotated[bool, Option("--force", help="Replace the file if it exists.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the plan, and write nothing.")]
Out = Annotated[
    str,
    Option(
        "-o",
        "--out",
        "--output",
        metavar="OUT",
        help="A .bpk or .safetensors file; for a config, .json; for a run, a folder.",
    ),
]
Against = Annotated[
    str | None, Option("--against", metavar="TARGET", help="A crate, a manifest or another checkpoint.")
]
SaveRules = Annotated[
    str | None, Option("--save-rules", metavar="FILE", help="Write the given and suggested rules, as .toml or .rs.")
]

Texts = list[str] | None
Rules = Annotated[
    Texts, _many("--rules", "FILE", "A rules file, or a folder of migrations. Files run first, in order.", _RULES, "-r")
]
Drop = Annotated[Texts, _many("--drop", "PATTERN", "Drop these tensors.", _RULES)]
Rename = Annotated[Texts, _many("--rename", "OLD=NEW", "Rename whole segments. All renames happen at once.", _RULES)]
Regex = Annotated[Texts, _many("--regex", "'FROM=>TO'", "Rename as Burn's KeyRemapper does.", _RULES)]
Cast = Annotated[
    Texts, _many("--cast", "DTYPE", "Convert all floats (f32, f16, bf16), or all ints (i32, i64).", _RULES)
]
From = Annotated[
    Literal["burn", "pytorch"] | None,
    Option(
        "--from", metavar="CONVENTION", help="burn or pytorch, where SOURCE does not show it.", rich_help_panel=_RULES
    ),
]
With = Annotated[
    Texts, _many("--with", "FILE", "Add an adapter's tensors, or a fresh checkpoint's for new layers.", _RULES)
]

Module = Annotated[
    str | None, Option("--module", metavar="NAME", help="The root module's type.", rich_help_panel=_MODEL)
]
Init = Annotated[
    str | None,
    Option(
        "--init", metavar="EXPR", help="Rust that builds it, such as 'Net::new(10, device)'.", rich_help_panel=_MODEL
    ),
]
Config = Annotated[
    str | None,
    Option("--config", metavar="FILE", help="Its saved config; FILE#a.b picks a section.", rich_help_panel=_MODEL),
]
ConfigType = Annotated[
    str | None, Option("--config-type", metavar="NAME", help="The config's Rust type.", rich_help_panel=_MODEL)
]
Features = Annotated[Texts, _many("--features", "LIST", "Cargo features to turn on.", _MODEL)]

Ignore = Annotated[
    Texts, _many("--ignore", "PATTERN", "Leave these names out of the comparison, on both sides.", _VERDICT)
]
Loader = Annotated[
    Literal["record", "store", "adapter-store", "pytorch-store"] | None,
    Option(
        "--loader",
        metavar="LOADER",
        help="record (load_file), store, adapter-store or pytorch-store. The default follows the file.",
        rich_help_panel=_VERDICT,
    ),
]
Burn = Annotated[
    str | None,
    Option(
        "--burn",
        metavar="VERSION",
        help="The release that will load it. Default: the crate's, else the newest.",
        rich_help_panel=_VERDICT,
    ),
]
TrainedWith = Annotated[
    str | None,
    Option(
        "--trained-with",
        metavar="FILE",
        help="The config or manifest saved with the weights, to catch silent changes.",
        rich_help_panel=_VERDICT,
    ),
]
Ids = Annotated[Texts, _many("--ids", "DATA", "Token ids that must fit an embedding, as LAYER=DATA or DATA.", _VERDICT)]
Labels = Annotated[Texts, _many("--labels", "DATA", "Labels that must fit an output layer, likewise.", _VERDICT)]
Allow = Annotated[
    Texts,
    Option(
        "--allow",
        metavar="FINDING",
        help="Lower a finding to a note.",
        rich_help_panel=_VERDICT,
        autocompletion=findings_starting_with,
    ),
]
Rtol = Annotated[
    float | None,
    Option("--rtol", metavar="X", help="Values agree if they differ by at most this, relative to their L2 norm."),
]
Strict = Annotated[bool, Option("--strict", help="Fail on warnings too.", rich_help_panel=_VERDICT)]
