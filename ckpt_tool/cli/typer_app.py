"""The same commands as Typer sees them, for help, completion and mistakes in the arguments."""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Annotated, Any, Literal

import typer

from ckpt_tool import __version__
from ckpt_tool.cli.commands import COMMANDS, Argument, Command, Given
from ckpt_tool.cli.flags import Flag
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code

Runner = Callable[[Command, Given], int]
"""Carries a command out, and gives its exit code."""


def run_with_typer(arguments: Sequence[str], runner: Runner) -> int:
    """A mistake in the arguments is raised as a `CkptError`."""
    try:
        group = typer.main.get_command(application(runner))
        return int(group.main(list(arguments) or ["--help"], "ckpt", standalone_mode=False) or 0)
    except typer.Abort:
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f"See `{context.command_path if context else 'ckpt'} --help`."
        raise CkptError(error.format_message(), hint=hint) from None


def application(runner: Runner) -> typer.Typer:
    app = typer.Typer(pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback()(_root)
    for name, command in COMMANDS.items():
        app.command(name)(_function(command, runner))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ckpt {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Will this checkpoint load into this Burn model? If not, why not, and the fix.

    \b
    Examples:
      ckpt check
      ckpt inspect net.bpk
      ckpt diff net.bpk path/to/crate
      ckpt remap net.bpk --rename fc=encoder -o net.new.bpk

    Exit codes: 0 fine, 1 a difference or an error was found, 2 could not run.
    """


def _function(command: Command, runner: Runner) -> Callable[..., None]:
    """Typer reads a command from a function's signature, so make one that has this command's."""

    def function(**given: Any) -> None:
        raise typer.Exit(runner(command, given))

    parameters = [_argument(argument) for argument in command.arguments]
    parameters += [_option(flag, panel.title) for panel in command.panels for flag in panel.flags]
    function.__doc__ = command.run.__doc__
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    function.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return function


def _argument(argument: Argument) -> Parameter:
    completion = _findings_starting_with if argument.names_a_finding else None
    declared = typer.Argument(metavar=argument.metavar, help=argument.help, autocompletion=completion)
    default = Parameter.empty if argument.is_required else None
    return _parameter(argument.name, argument.kind, declared, default)


def _option(flag: Flag, panel: str | None) -> Parameter:
    completion = _findings_starting_with if flag.names_a_finding else None
    declared = typer.Option(
        *flag.spellings, metavar=flag.metavar, help=flag.help, rich_help_panel=panel, autocompletion=completion
    )
    kind = Literal[flag.choices] if flag.choices else flag.kind
    return _parameter(flag.name, kind, declared, Parameter.empty if flag.is_required else flag.default)


def _parameter(name: str, kind: Any, declared: Any, default: Any) -> Parameter:
    if kind is list:
        kind = list[str]
    if default is None:
        kind = kind | None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, declared])


def _findings_starting_with(incomplete: str) -> list[str]:
    return [code.value for code in Code if code.startswith(incomplete)]
