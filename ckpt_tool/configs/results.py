"""What the operations report about a config, and its JSON."""

from typing import Any

from ckpt_tool.configs.comparing import FieldPair
from ckpt_tool.core.fields import field
from ckpt_tool.serde.changes import Change
from ckpt_tool.serde.types import Json
from ckpt_tool.serde.values import JsonNode, plain
from ckpt_tool.weights.results import Diff, Report


class Config(Report, kw_only=True):
    type = "config"

    source: str
    node: JsonNode
    fields: list[JsonNode]
    """Its plain values and lists of them, or those that the patterns chose."""
    config_type: str | None = None
    sections: dict[str, list[str]] = field(default_factory=dict)
    """By path, which of Burn's own configs a section may be."""

    def content(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "format": "config",
            "config_type": self.config_type,
            "config": plain(self.node.value),
            "fields": {node.path: plain(node.value) for node in self.fields},
            "sections": self.sections,
        }


class ConfigDiff(Diff, kw_only=True):
    """A diff's lists, with fields in place of tensors."""

    config_type: str | None = None
    pairs: list[FieldPair] = field(default_factory=list)
    """Against a type, a pair's target holds that type as Rust spells it."""
    unchecked: list[dict[str, Json]] = field(default_factory=list)
    renames: dict[str, str] = field(default_factory=dict)
    """Suggested, from the old name to the new."""

    def named(self, state: str) -> list[FieldPair]:
        return [pair for pair in self.pairs if pair.state == state]

    def content(self) -> dict[str, Any]:
        states = {"applied": "same", "skipped": "skipped", "missing": "missing", "unused": "unused"}
        suggestion = {"op": "rename", "transpose": False, "confidence": "likely", "rivals": []}
        return super().content() | {
            **{key: [pair.name for pair in self.named(state)] for key, state in states.items()},
            "mismatched": [
                {"name": name, "expected": plain(target.value), "found": plain(source.value)}
                for _, name, source, target in self.named("changed")
                if source and target
            ],
            "unchecked": self.unchecked,
            "suggestions": {new: {"from": [old], **suggestion} for old, new in self.renames.items()},
            "config_type": self.config_type,
        }


class ConfigRemap(Report, kw_only=True):
    type = "remap"

    source: str
    out: str
    changes: list[Change]
    text: str
    config_type: str | None = None
    dry_run: bool = False
    written: bool = False

    def content(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "source": self.source,
            "out": self.out,
            "format": "config",
            "size": len(self.text.encode()),
            "dry_run": self.dry_run,
            "written": self.written,
            "config_type": self.config_type,
            "changes": [change.to_json() for change in self.changes],
        }
