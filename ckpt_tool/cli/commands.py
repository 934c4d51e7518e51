"""The commands: the arguments and flags of each, and the one call that it makes. A docstring is its `--help`."""

from collections.abc import Callable, Mapping
from typing import Any

from ckpt_tool.cli import flags
from ckpt_tool.cli.flags import Flag, Panel
from ckpt_tool.commands import check as checking
from ckpt_tool.commands import dispatch
from ckpt_tool.commands.options import DEFAULTS, Flags, Options, options_from
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.render.progress import progress_bar
from ckpt_tool.weights.results import Report

Given = Mapping[str, Any]
"""A value for each argument and flag of a command, by name. A list that was not given is None."""


class Argument(NamedTuple):
    name: str
    metavar: str
    help: str
    kind: type = str
    """`list` takes all the words that are left."""
    is_required: bool = True
    names_a_finding: bool = False


class Command(NamedTuple):
    run: Callable[[Given], Report]
    arguments: tuple[Argument, ...]
    panels: tuple[Panel, ...]

    @property
    def flags(self) -> list[Flag]:
        return [flag for panel in self.panels for flag in panel.flags]


def inspect(given: Given) -> Report:
    """Show what is in a checkpoint, a model, a config or a training run.

    \b
    Examples:
      ckpt inspect net.bpk
      ckpt inspect model.safetensors 'encoder.layer.0' '**.bias' --values
      ckpt inspect net.bpk --against . --format json > net.manifest.json
    """
    return dispatch.inspect(given["source"], given["patterns"] or (), _options(given))


def diff(given: Given) -> Report:
    """Show what stands between SOURCE and TARGET, and the fix.

    \b
    Examples:
      ckpt diff net.bpk path/to/crate
      ckpt diff model.safetensors path/to/crate --save-rules port.toml
      ckpt diff old.bpk new.bpk -r fix.toml --values
      ckpt diff torch.safetensors burn.safetensors    # two traces
    """
    return dispatch.diff(given["source"], given["target"], _options(given))


def remap(given: Given) -> Report:
    """Write a changed copy, whole or not at all.

    \b
    Examples:
      ckpt remap net.bpk --rename fc=encoder -o net.new.bpk
      ckpt remap model.safetensors -r port.toml --against . -o model.bpk
      ckpt remap model.mpk -o model.bpk
      ckpt remap model.bpk --against . --to pytorch -o model.safetensors
    """
    return dispatch.remap(given["source"], given["out"], _options(given))


def check(given: Given) -> Report:
    """Say whether your program will load it. Made for CI.

    \b
    Examples:
      ckpt check
      ckpt check net.bpk --against path/to/crate
      ckpt check net.bpk --values --ids tokenizer.json
      ckpt check --format github
    """
    return checking.check(given["sources"] or (), _flags(given), progress_bar)


def trace(given: Given) -> Report:
    """Run your Burn program, and record what each module takes and gives.

    This is the only command that runs your code: cargo builds and runs it. Your files stay as they are.

    \b
    Examples:
      ckpt trace . -o burn.safetensors -- run --example infer
      ckpt trace . -o burn.safetensors -- test --release forward
      ckpt diff torch.safetensors burn.safetensors
    """
    from ckpt_tool.commands import trace as tracing
    from ckpt_tool.traces.recording.builder import Bounds

    bounds = Bounds(given["calls"], given["max_mib"])
    cargo_arguments = given["arguments"] or ()
    is_json = given["format"] == "json"
    return tracing.trace(
        given["crate"], given["out"], cargo_arguments, bounds, force=given["force"], keep_stdout_clear=is_json
    )


def explain(given: Given) -> Report:
    """Say what a finding means and how to fix it.

    \b
    Examples:
      ckpt explain
      ckpt explain wrong-layout
    """
    from ckpt_tool.commands.explain import command as explaining

    return explaining.explain(given["finding"])


def _flags(given: Given) -> Flags:
    """Those that say what to do, rather than what to do it to or how to show it."""
    found = {}
    for name, value in given.items():
        if name in DEFAULTS and value is not None:
            found[name] = tuple(value) if isinstance(value, list) else value
    return found


def _options(given: Given) -> Options:
    return options_from(_flags(given), progress_bar)


def _panels(own: tuple[Flag, ...], verdict: tuple[Flag, ...] = ()) -> tuple[Panel, ...]:
    """The flags of a command that takes a checkpoint."""
    return Panel(None, (*own, flags.ALL, flags.FORMAT)), flags.RULES, flags.MODEL, Panel("The verdict", verdict)


def _values(help: str) -> Flag:
    return flags.switch("values", "--values", help)


_SOURCE = Argument("source", "SOURCE", "What you have: a checkpoint, manifest, config or run.")
_OUT = flags.out("A .bpk, .safetensors or old record; for a config, .json; for a run, a folder.")
_TRACE_OUT = flags.out("The .safetensors file to write.")
_TRACE_FORCE = flags.FORCE._replace(help="Replace OUT even if it is not a trace.")

COMMANDS = {
    "inspect": Command(
        inspect,
        (_SOURCE, Argument("patterns", "[PATTERN]...", "Show only these names.", list, is_required=False)),
        _panels((flags.AGAINST, _values("Read the bytes too: statistics and hashes."))),
    ),
    "diff": Command(
        diff,
        (_SOURCE, Argument("target", "TARGET", "What you want: a crate, manifest or checkpoint.")),
        _panels(
            (flags.SAVE_RULES, flags.FORCE, _values("Compare the numbers too."), flags.RTOL),
            (flags.IGNORE, flags.BURN, flags.TRAINED_WITH),
        ),
    ),
    "remap": Command(
        remap,
        (_SOURCE,),
        _panels(
            (_OUT, flags.AGAINST, flags.TO, flags.DRY_RUN, flags.FORCE),
            (flags.IGNORE, flags.LOADER, flags.BURN, flags.ALLOW, flags.STRICT),
        ),
    ),
    "check": Command(
        check,
        (
            Argument(
                "sources", "[SOURCE]...", "With none, what ckpt.toml or the project loads.", list, is_required=False
            ),
        ),
        _panels(
            (flags.AGAINST, _values("Read the bytes too, for NaN and infinity.")),
            (
                flags.IGNORE,
                flags.LOADER,
                flags.BURN,
                flags.TRAINED_WITH,
                flags.IDS,
                flags.LABELS,
                flags.ALLOW,
                flags.STRICT,
            ),
        ),
    ),
    "trace": Command(
        trace,
        (
            Argument("crate", "CRATE", "The folder in which you run cargo."),
            Argument(
                "arguments", "[-- CARGO_ARGUMENTS]", "run (the default) or test, and more.", list, is_required=False
            ),
        ),
        (Panel(None, (_TRACE_OUT, flags.CALLS, flags.MAX_MIB, _TRACE_FORCE, flags.FORMAT)),),
    ),
    "explain": Command(
        explain,
        (Argument("finding", "[FINDING]", "Alone, it lists them.", is_required=False, names_a_finding=True),),
        (Panel(None, (flags.FORMAT,)),),
    ),
}
