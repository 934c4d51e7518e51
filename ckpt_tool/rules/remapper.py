"""Rules as Rust: a `KeyRemapper`, or burn-import's `LoadArgs`, that renames at load time."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.dtype import DType
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.names import is_index
from ckpt_tool.core.pattern import Pattern
from ckpt_tool.core.tensor import Tensor
from ckpt_tool.core.wording import some
from ckpt_tool.rules import model
from ckpt_tool.rules.apply import apply_rules
from ckpt_tool.rules.regex.translation import RustRegex

Remap = tuple[str, str]

_TOKEN = re.compile(r"\\(?P<plain>.)|\{(?P<capture>\w+)\}|(?P<span>\*\*\.)|(?P<stars>\*+)|(?P<char>.)", re.DOTALL)
_WAITING = "<pending>"
_PARKED = "<unused>."

_FILE = """\
{remarks}use burn_store::KeyRemapper;

/// Pass this to a store's `.remap(..)`. The new names are the model's full paths, so a `PytorchStore` also needs
/// `.skip_enum_variants(false)` and `.map_indices_contiguous(false)`.
pub fn remapper() -> KeyRemapper {{
    let patterns: &[(&str, &str)] = &[
{patterns}    ];
    KeyRemapper::from_pattern_iter(patterns.iter().copied()).expect("the patterns are valid")
}}
"""

_LOAD_ARGS_FILE = """\
{remarks}use burn_import::{module}::LoadArgs;

/// Pass the result to the recorder's `.load(..)`: `remapped(LoadArgs::new(path))`.
pub fn remapped(args: LoadArgs) -> LoadArgs {{
    let patterns: &[(&str, &str)] = &[
{patterns}    ];
    patterns.iter().fold(args, |args, (from, to)| args.with_key_remap(from, to))
}}
"""

_BEYOND = {
    model.Transpose: "A KeyRemapper cannot transpose. PyTorchToBurnAdapter does, but it turns every Linear weight.",
    model.Drop: "A KeyRemapper cannot drop tensors. A store loads all the same, and lists them as unused.",
}
_BEYOND[model.Keep] = _BEYOND[model.Drop]
_BEYOND_LOAD_ARGS = {
    model.Transpose: "LoadArgs cannot transpose. The recorder does, but it turns every Linear weight.",
    model.Drop: "LoadArgs cannot drop tensors. The recorder ignores those that the model lacks.",
}
_BEYOND_LOAD_ARGS[model.Keep] = _BEYOND_LOAD_ARGS[model.Drop]


class Importer(NamedTuple):
    """One of burn-import's recorders."""

    module: str
    keys: Mapping[str, str]
    """The key under which it takes each of the model's parameters."""


def to_rust(
    rule_sets: Iterable[model.RuleSet], names: Iterable[str], importer: Importer | None = None
) -> tuple[str, list[str]]:
    """The source of a Rust module, and sentences on what it leaves undone.

    `names` are those before any rule.
    """
    rules = [rule for rule_set in rule_sets for rule in rule_set.rules]
    names = list(names)
    keys = importer.keys if importer else {}
    lines, collides = _translate(rules, names, keys, park=False)
    if collides:  # a name that should have been dropped is in the way, and the store would pick either tensor
        lines, _ = _translate(rules, names, keys, park=True)
    limits = _limits(rules, importer)
    remarks = "".join(f"// {limit}\n" for limit in limits)
    if remarks:
        remarks += "\n"
    template = _LOAD_ARGS_FILE if importer else _FILE
    patterns = "".join(f"        {line}\n" for line in lines)
    return template.format(remarks=remarks, patterns=patterns, module=importer and importer.module), limits


def _limits(rules: Sequence[model.Rule], importer: Importer | None) -> list[str]:
    beyond, subject = (_BEYOND_LOAD_ARGS, "LoadArgs") if importer else (_BEYOND, "A KeyRemapper")
    others = [type(rule) for rule in rules if not isinstance(rule, (model.Rename, model.Regex, model.Renumber))]
    limits = list(dict.fromkeys(beyond[verb] for verb in others if verb in beyond))
    if verbs := list(dict.fromkeys(verb.__name__.lower() for verb in others if verb not in beyond)):
        limits.append(f"{subject} cannot {some(verbs, len(verbs))}. Save the rules as .toml and run `ckpt remap`.")
    if any(rule.undecided and isinstance(rule, model.Rename) for rule in rules):
        limits.append("The undecided renames are commented out until you choose.")
    return limits


def _translate(
    rules: Sequence[model.Rule], names: list[str], keys: Mapping[str, str], *, park: bool
) -> tuple[list[str], bool]:
    lines: list[str] = []
    dropped: set[str] = set()
    for rule in rules:
        remaps: list[Remap] = []
        if isinstance(rule, model.Regex):
            remaps = [(rule.regex, rule.to)]
        elif isinstance(rule, (model.Rename, model.Renumber)):
            remaps = _renames(rule, names, _outcomes(rule, [name for name in names if name not in dropped]))
        elif isinstance(rule, (model.Drop, model.Keep)):
            gone = [name for name, new in _outcomes(rule, names).items() if new is None]
            dropped.update(gone)
            remaps = [(f"^{_quoted(name)}$", _PARKED + _plain(name)) for name in gone if park]
        after = _run(remaps, names)
        dropped = {new for old, new in zip(names, after, strict=True) if old in dropped}
        if len(set(after)) < len(set(names)) and not park:
            return [], True
        names = after
        lines += _rust_lines(rule, remaps)
    if remaps := _to_keys(names, keys):
        lines.append("// The recorder takes no enum variants, and its PyTorch adapter names most norms' parameters.")
        lines += _rust_lines(model.Rule(), remaps)
    return lines, False


def _to_keys(names: list[str], keys: Mapping[str, str]) -> list[Remap]:
    """From the model's own names, to which rules lead, on to those that its recorder asks for."""
    moves = {name: keys[name] for name in names if keys.get(name, name) != name}
    general = list(dict.fromkeys(_for_any_index(old, new) for old, new in moves.items()))
    if _run(general, names) == [moves.get(name, name) for name in names]:
        return general
    return _at_once([(f"^{_quoted(old)}$", _plain(new)) for old, new in moves.items()])


def _for_any_index(old: str, new: str) -> Remap:
    """The two names have the same indices, in the same order."""
    groups = itertools.count(1)
    regex = [r"(\d+)" if is_index(part) else _quoted(part) for part in old.split(".")]
    replacement = [f"${{{next(groups)}}}" if is_index(part) else _plain(part) for part in new.split(".")]
    return "^" + r"\.".join(regex) + "$", ".".join(replacement)


def _rust_lines(rule: model.Rule, remaps: list[Remap]) -> list[str]:
    lines = [f"({_literal(old)}, {_literal(new)})," for old, new in remaps]
    if not rule.undecided or not lines:
        return lines
    comments = [_literal(line)[1:-1] for line in rule.comment.replace('"', "'").splitlines()]
    return [f"// {line}" for line in comments + lines]


def _outcomes(rule: model.Rule, names: list[str]) -> dict[str, str | None]:
    """What `ckpt` itself makes of each name. None is dropped."""
    checkpoint = Checkpoint("", None, dict.fromkeys(names, Tensor((), DType.ANY)), has_data=False)
    origins = apply_rules(checkpoint, [model.RuleSet((rule,))]).origins
    return dict.fromkeys(names) | {origin.sources[0]: new for new, origin in origins.items()}


def _renames(rule: model.Rename | model.Renumber, names: list[str], outcomes: dict[str, str | None]) -> list[Remap]:
    """The plainest patterns that give what the rule gives."""
    moves = {old: new for old, new in outcomes.items() if new is not None and new != old}
    exact = [(f"^{_quoted(old)}$", _plain(new)) for old, new in moves.items()]
    if isinstance(rule, model.Rename):
        general = [_regex(old, new.text, names) for old, new in rule.pairs]
    else:
        general = list(dict.fromkeys(_changed_prefix(old, new) for old, new in moves.items()))
    for remaps in (general, _at_once(general), exact):
        try:
            if _run(remaps, list(outcomes)) == list(outcomes.values()):
                return remaps
        except CkptError:  # a capture that is used twice has no regex
            continue
    return _at_once(exact)


def _at_once(remaps: list[Remap]) -> list[Remap]:
    """A remapper feeds each pattern the last one's output. A mark on untouched names keeps them apart."""
    return [("^", _WAITING), *((f"^{_WAITING}{old[1:]}", new) for old, new in remaps), (f"^{_WAITING}", "")]


def _run(remaps: list[Remap], names: list[str]) -> list[str]:
    for old, new in remaps:
        regex = RustRegex(old, new)
        names = [regex.replace_all(name) for name in names]
    return names


def _changed_prefix(old: str, new: str) -> Remap:
    a, b = old.split("."), new.split(".")
    depth = next(depth for depth, (x, y) in enumerate(zip(a, b, strict=True), 1) if x != y)
    return rf"^{_quoted('.'.join(a[:depth]))}(\.|$)", _plain(".".join(b[:depth])) + "${1}"


def _regex(pattern: Pattern, template: str, names: list[str]) -> Remap:
    """One rename as a regex, which ends as plainly as these names allow."""
    text = pattern.text.removeprefix("**.")
    regex, groups = _left_side(text.removesuffix(".**"), keeps_start=text != pattern.text)
    replacement = _right_side(template, groups)
    if not text or not template:  # a prefix is added or stripped, with its dot
        if text:
            regex += r"\."
        if template:
            replacement += "."
        return regex, replacement
    has_more = {bool(match.below) for name in names if (match := pattern.match(name))}
    if has_more == {True}:
        return regex + r"\.", replacement + "."
    if has_more == {False}:
        return regex + "$", replacement
    return regex + r"(\.|$)", replacement + f"${{{len(groups) + 1}}}"


def _left_side(text: str, *, keeps_start: bool) -> tuple[str, list[str]]:
    """The regex, and the capture that each of its groups holds. What a leading `**.` covers is named `**`."""
    regex = "^"
    groups: list[str] = []
    if keeps_start:
        regex += r"(.*?\.)??"
        groups.append("**")
    for token in _TOKEN.finditer(text):
        if token["capture"]:
            regex += r"([^.]+)"
            groups.append(token["capture"])
        elif token["span"]:
            regex += r"(?:.*?\.)??"
        elif token["stars"]:
            regex += "[^.]*"
        else:
            regex += _quoted(token["plain"] or token["char"])
    return regex, groups


def _right_side(template: str, groups: list[str]) -> str:
    replacement = "${1}" if "**" in groups else ""
    for token in _TOKEN.finditer(template.removeprefix("**.")):
        if token["capture"]:
            replacement += f"${{{groups.index(token['capture']) + 1}}}"
        else:
            replacement += _plain(token["plain"] or token["char"])
    return replacement


def _quoted(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _plain(text: str) -> str:
    return text.replace("$", "$$")


def _literal(text: str) -> str:
    if "\\" in text and '"' not in text and text.isprintable():
        return f'r"{text}"'
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return '"' + "".join(char if char.isprintable() else f"\\u{{{ord(char):x}}}" for char in escaped) + '"'
