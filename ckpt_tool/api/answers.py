"""What the Python functions return: a command's JSON, with its keys as attributes. Nothing else is promised."""

from typing import Any

_LISTS_OF_OBJECTS = {
    "findings",
    "mismatched",
    "unchecked",
    "unreadable",
    "unreadable_by_import",
    "results",
    "models",
    "epochs",
    "changes",
    "calls",
    "points",
}
_MAPS_OF_OBJECTS = {"tensors", "suggestions", "values"}
_ONLY_WITH_VALUES = dict.fromkeys(["stats", "hash", "values"])


class Answer:
    """A JSON object. `answer.key` and `answer["key"]` are the same; `from` is spelt `from_`."""

    def __init__(self, content: dict[str, Any]) -> None:
        self._content = content
        for key, value in (_ONLY_WITH_VALUES | content).items():
            setattr(self, _attribute(key), _wrapped(key, value))

    def __getitem__(self, key: str) -> Any:
        return vars(self)[_attribute(key)]

    def __contains__(self, key: str) -> bool:
        return key in self._content

    def keys(self) -> list[str]:
        return list(self._content)

    def __bool__(self) -> bool:
        """False for a verdict that is not `ok`, so that `assert check(...)` can fail."""
        return bool(self._content.get("ok", True))

    def __eq__(self, other: object) -> bool:
        return self._content == (other._content if isinstance(other, Answer) else other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._content!r})"

    def to_json(self) -> dict[str, Any]:
        return self._content


def _attribute(key: str) -> str:
    return "from_" if key == "from" else key


def _wrapped(key: str, value: Any) -> Any:
    if key in _LISTS_OF_OBJECTS and isinstance(value, list):
        return [Answer(item) if isinstance(item, dict) else item for item in value]
    if key in _MAPS_OF_OBJECTS and isinstance(value, dict):
        return {name: Answer(item) if isinstance(item, dict) else item for name, item in value.items()}
    return (
        Answer(value)
        if key in ("stats", "loaded_at", "against", "first_divergence") and isinstance(value, dict)
        else value
    )


class FindingResult(Answer):
    code: str
    level: str
    message: str
    names: list[str]
    file: str | None
    line: int | None
    hint: str | None


class _Result(Answer):
    type: str
    notes: list[str]
    findings: list[FindingResult]


class TensorResult(Answer):
    shape: list[int | None]
    dtype: str | None
    kind: str | None
    layer: str | None
    param_id: str | None
    stats: Any
    hash: str | None


class InspectResult(_Result):
    format: str | None
    writer: str | None
    convention: str | None
    order: str
    metadata: dict[str, str]
    scalars: dict[str, int | float | bool | None]
    tensors: dict[str, TensorResult]
    settings: dict[str, dict[str, Any]]
    unchecked: list[Any]


class SuggestionResult(Answer):
    op: str
    from_: list[str]
    transpose: bool
    confidence: str
    rivals: list[str]


class DiffResult(_Result):
    ok: bool
    loaded_at: Any
    applied: list[str]
    skipped: list[str]
    missing: list[str]
    unused: list[str]
    mismatched: list[Any]
    unchecked: list[Any]
    suggestions: dict[str, SuggestionResult]
    commands: list[str]
    values: dict[str, Any] | None
    first_divergence: Any
    """Only where two traces were compared."""


class CheckResult(_Result):
    ok: bool
    results: list[DiffResult]


class RemapResult(_Result):
    ok: bool
    written: bool
    tensors: dict[str, Any]
    dropped: dict[str, str]
    against: DiffResult | None


class TraceResult(_Result):
    ok: bool
    out: str
    status: int
    ending: str
    calls: list[Any]
    skipped: list[Any]
