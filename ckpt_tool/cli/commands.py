"""The commands as Typer sees them. Each gathers its flags and makes one call into `commands`."""

import os
import sys
from typing import Annotated, Any, NoReturn

import typer

from ckpt_tool import __version__
from ckpt_tool.cli import flags
from ckpt_tool.commands import check as checking
from ckpt_tool.commands import dispatch
from ckpt_tool.commands.options import DEFAULTS, Flags, Options, options_from
from ckpt_tool.core.limits import TRACE_MIB
from ckpt_tool.render.output import show
from ckpt_tool.render.progress import progress_bar
from ckpt_tool.weights.results import Report

Source = Annotated[str, typer.Argument(metavar="SOURCE", help="What you have: a checkpoint, manifest, config or run.")]


def _flags(given: dict[str, Any]) -> Flags:
    """Those of a command's arguments that say what to do, rather than what to do it to or how to show it."""
    found = {}
    for name, value in given.items():
        if name in DEFAULTS and value is not None:
            found[name] = tuple(value) if isinstance(value, list) else value
    return found


def _options(given: dict[str, Any]) -> Options:
    return options_from(_flags(given), progress_bar)


def _finish(report: Report, format: str, everything: bool = False) -> NoReturn:
    try:
        show(report, format, everything)
    except BrokenPipeError:
        silence_stdout()
    raise typer.Exit(0 if report.ok else 1)


def silence_stdout() -> None:
    """The reader has seen enough, as with `| head`. Python would complain again as it flushes on the way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ckpt {__version__}")
        raise typer.Exit


def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Will this checkpoint load into this Burn model? If not, why not, and the fix.

    \b
    Examples:
      ckpt inspect net.bpk
      ckpt diff net.bpk path/to/crate
      ckpt remap net.bpk --rename fc=encoder -o net.new.bpk
      ckpt check net.new.bpk --against path/to/crate

    Exit codes: 0 fine, 1 a difference or an error was found, 2 could not run.
    """


def inspect(
    source: Source,
    patterns: Annotated[flags.Texts, typer.Argument(metavar="[PATTERN]...", help="Show only these names.")] = None,
    against: flags.Against = None,
    values: Annotated[bool, typer.Option("--values", help="Read the bytes too: statistics and hashes.")] = False,
    everything: flags.All = False,
    format: flags.Format = "text",
    rules: flags.Rules = None,
    drop: flags.Drop = None,
    rename: flags.Rename = None,
    regex: flags.Regex = None,
    cast: flags.Cast = None,
    from_: flags.From = None,
    with_: flags.With = None,
    module: flags.Module = None,
    init: flags.Init = None,
    config: flags.Config = None,
    config_type: flags.ConfigType = None,
    features: flags.Features = None,
) -> None:
    """Show what is in a checkpoint, a model, a config or a training run.

    \b
    Examples:
      ckpt inspect net.bpk
      ckpt inspect model.safetensors 'encoder.layer.0' '**.bias' --values
      ckpt inspect net.bpk --against . --format json > net.manifest.json
    """
    options = _options(locals())
    _finish(dispatch.inspect(source, patterns or (), options), format, everything)


def diff(
    source: Source,
    target: Annotated[str, typer.Argument(metavar="TARGET", help="What you want: a crate, manifest or checkpoint.")],
    save_rules: flags.SaveRules = None,
    force: flags.Force = False,
    values: Annotated[bool, typer.Option("--values", help="Compare the numbers too.")] = False,
    rtol: flags.Rtol = None,
    everything: flags.All = False,
    format: flags.Format = "text",
    rules: flags.Rules = None,
    drop: flags.Drop = None,
    rename: flags.Rename = None,
    regex: flags.Regex = None,
    cast: flags.Cast = None,
    from_: flags.From = None,
    with_: flags.With = None,
    module: flags.Module = None,
    init: flags.Init = None,
    config: flags.Config = None,
    config_type: flags.ConfigType = None,
    features: flags.Features = None,
    ignore: flags.Ignore = None,
    burn: flags.Burn = None,
    trained_with: flags.TrainedWith = None,
) -> None:
    """Show what stands between SOURCE and TARGET, and the fix.

    \b
    Examples:
      ckpt diff net.bpk path/to/crate
      ckpt diff model.safetensors path/to/crate --save-rules port.toml
      ckpt diff old.bpk new.bpk -r fix.toml --values
      ckpt diff torch.safetensors burn.safetensors    # two traces
    """
    options = _options(locals())
    _finish(dispatch.diff(source, target, options), format, everything)


def remap(
    source: Source,
    out: flags.Out,
    against: flags.Against = None,
    dry_run: flags.DryRun = False,
    force: flags.Force = False,
    everything: flags.All = False,
    format: flags.Format = "text",
    rules: flags.Rules = None,
    drop: flags.Drop = None,
    rename: flags.Rename = None,
    regex: flags.Regex = None,
    cast: flags.Cast = None,
    from_: flags.From = None,
    with_: flags.With = None,
    module: flags.Module = None,
    init: flags.Init = None,
    config: flags.Config = None,
    config_type: flags.ConfigType = None,
    features: flags.Features = None,
    ignore: flags.Ignore = None,
    loader: flags.Loader = None,
    burn: flags.Burn = None,
    allow: flags.Allow = None,
    strict: flags.Strict = False,
) -> None:
    """Write a changed copy, whole or not at all.

    \b
    Examples:
      ckpt remap net.bpk --rename fc=encoder -o net.new.bpk
      ckpt remap model.safetensors -r port.toml --against . -o model.bpk
      ckpt remap model.mpk -o model.bpk
    """
    options = _options(locals())
    _finish(dispatch.remap(source, out, options), format, everything)


def check(
    sources: Annotated[
        flags.Texts, typer.Argument(metavar="[SOURCE]...", help="What to check. With none, the nearest ckpt.toml runs.")
    ] = None,
    against: flags.Against = None,
    values: Annotated[bool, typer.Option("--values", help="Read the bytes too, for NaN and infinity.")] = False,
    everything: flags.All = False,
    format: flags.Format = "text",
    rules: flags.Rules = None,
    drop: flags.Drop = None,
    rename: flags.Rename = None,
    regex: flags.Regex = None,
    cast: flags.Cast = None,
    from_: flags.From = None,
    with_: flags.With = None,
    module: flags.Module = None,
    init: flags.Init = None,
    config: flags.Config = None,
    config_type: flags.ConfigType = None,
    features: flags.Features = None,
    ignore: flags.Ignore = None,
    loader: flags.Loader = None,
    burn: flags.Burn = None,
    trained_with: flags.TrainedWith = None,
    ids: flags.Ids = None,
    labels: flags.Labels = None,
    allow: flags.Allow = None,
    strict: flags.Strict = False,
) -> None:
    """Say whether Burn will load it. Made for CI.

    \b
    Examples:
      ckpt check net.bpk --against path/to/crate
      ckpt check net.bpk --values --ids tokenizer.json
      ckpt check --format github
    """
    given = _flags(locals())
    _finish(checking.check(sources or (), given, progress_bar), format, everything)


def trace(
    crate: Annotated[str, typer.Argument(metavar="CRATE", help="The folder in which you run cargo.")],
    out: Annotated[str, typer.Option("-o", "--out", "--output", metavar="OUT", help="The .safetensors file to write.")],
    arguments: Annotated[
        flags.Texts,
        typer.Argument(metavar="[-- CARGO_ARGUMENTS]", help="run or test, with its arguments. Default: run."),
    ] = None,
    calls: Annotated[int, typer.Option("--calls", metavar="N", help="How many calls of the model to record.")] = 1,
    max_mib: Annotated[float, typer.Option("--max-mib", metavar="N", help="The cap on its size.")] = TRACE_MIB,
    force: Annotated[bool, typer.Option("--force", help="Replace OUT even if it is not a trace.")] = False,
    format: flags.Format = "text",
) -> None:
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

    bounds = Bounds(calls, max_mib)
    _finish(tracing.trace(crate, out, arguments or (), bounds, force=force, keep_stdout_clear=format == "json"), format)


def explain(
    finding: Annotated[
        str | None,
        typer.Argument(metavar="[FINDING]", help="Alone, it lists them.", autocompletion=flags.findings_starting_with),
    ] = None,
    format: flags.Format = "text",
) -> None:
    """Say what a finding means and how to fix it.

    \b
    Examples:
      ckpt explain
      ckpt explain wrong-layout
    """
    from ckpt_tool.commands.explain import command as explaining

    _finish(explaining.explain(finding), format)


def application(first_word: str | None) -> typer.Typer:
    """Typer takes milliseconds to build each command, so it is given only the one that will run, if that is known."""
    commands = {command.__name__: command for command in (inspect, diff, remap, check, trace, explain)}
    app = typer.Typer(pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback()(root)
    for name in [first_word] if first_word in commands else commands:
        app.command()(commands[name or ""])
    return app
