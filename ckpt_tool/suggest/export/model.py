"""A Burn model as an export sees it: its layers by type, less those that the file has no tensor for."""

from collections.abc import Iterator, Mapping
from typing import Any

from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.finding import Code, Finding, Listing, finding
from ckpt_tool.core.names import prefixes


class Model:
    """`file` has the model's own names."""

    def __init__(self, file: Checkpoint, described: Checkpoint) -> None:
        self.tensors = file.tensors
        self.described = described
        self._filled = {path for name in file.tensors for path in prefixes(name)}

    def layers(self, *types: str) -> Iterator[str]:
        """The paths of Burn's own layers of these types."""
        return (path for path in self.described.modules if path in self._filled and self.burn_type(path) in types)

    def burn_type(self, path: str) -> str | None:
        """None for a type of the user's, whatever it is called."""
        facts = self.described.facts.get(path)
        return None if facts and facts.is_custom else self.described.modules.get(path)

    def settings(self, path: str) -> Mapping[str, Any]:
        return self.described.settings.get(path, {})

    def stop(self, code: Code, cause: str, names: list[str], hint: str) -> list[Finding]:
        """An error at the field that declares the first of `names`, if there are any."""
        if not names:
            return []
        places = self.described.places
        place = next((places[path] for path in reversed(list(prefixes(names[0]))) if path in places), None)
        shown = [name or self.described.modules[""] for name in names]
        return [finding(code, Listing(f"{cause}: "), names=shown, place=place, hint=hint)]
