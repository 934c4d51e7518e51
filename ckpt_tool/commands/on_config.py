"""The commands, where SOURCE is a saved config."""

from collections.abc import Sequence

from ckpt_tool.commands.options import Options
from ckpt_tool.commands.sources import open_source
from ckpt_tool.configs.check import check_config
from ckpt_tool.configs.diff import diff_against_type, diff_configs
from ckpt_tool.configs.inspect import inspect_config
from ckpt_tool.configs.reading import ConfigRequest
from ckpt_tool.configs.remap import remap_config
from ckpt_tool.core.errors import CkptError, flag_of
from ckpt_tool.core.finding import Place
from ckpt_tool.serde.document import split_location
from ckpt_tool.storage.locations import shown
from ckpt_tool.weights.inputs import Destination
from ckpt_tool.weights.request import ConfigFile, Crate
from ckpt_tool.weights.results import Diff, Report

_FOR_TENSORS = ("regex", "cast", "ids", "labels", "trained_with", "save_rules", "with_")


def inspect(config: ConfigFile, patterns: Sequence[str], options: Options) -> Report:
    return inspect_config(config.location, patterns, _request(config, _crate(options), options))


def diff(config: ConfigFile, target: str, options: Options) -> Report:
    other = open_source(target, options)
    if isinstance(other, Crate):
        return diff_against_type(config.location, _request(config, other, options))
    if not isinstance(other, ConfigFile):
        hint = "Name another config, or the crate. A model's config goes after --config."
        raise CkptError(f"{shown(config.location)} is a config, and this is not", hint=hint, place=Place(shown(target)))
    _refuse_tensor_flags(config, options)
    return diff_configs(config.location, target, options.rules, options.verdict)


def remap(config: ConfigFile, out: str, options: Options) -> Report:
    return remap_config(config.location, Destination(out, options.writing), _request(config, _crate(options), options))


def check(config: ConfigFile, options: Options) -> Diff:
    return check_config(config.location, _request(config, _crate(options), options))


def _request(config: ConfigFile, crate: Crate | None, options: Options) -> ConfigRequest:
    _refuse_tensor_flags(config, options)
    return ConfigRequest(crate, options.model.config_type, options.rules, options.verdict)


def _crate(options: Options) -> Crate | None:
    against = options.files.against
    if against is None:
        return None
    crate = open_source(against, options)
    if not isinstance(crate, Crate):
        hint = "Name the crate that defines its type. Two configs are compared by `ckpt diff`."
        raise CkptError(
            "a config is held against Rust source, and this is none", hint=hint, place=Place(shown(against))
        )
    return crate


def _refuse_tensor_flags(config: ConfigFile, options: Options) -> None:
    given = options.rules._asdict() | options.files._asdict()
    for option in _FOR_TENSORS:
        if given[option]:
            file, _ = split_location(config.location)
            hint = "A config takes --rename, --drop and [[config]] rules. To compare two, use `ckpt diff`."
            message = f"{flag_of(option)} is for checkpoints, and this is a config"
            raise CkptError(message, hint=hint, place=Place(shown(file)))
