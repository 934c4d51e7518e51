"""Burn's layers and configs as a crate. Each is declared when its name is first looked up, since a model uses few."""

from typing import Any

from ckpt_tool.burn.stub import group_of, stub_source
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rust.index.declarations import declare
from ckpt_tool.rust.index.items import Crate, Index, Item, Scope
from ckpt_tool.rust.syntax import Origin, parse


def burn_scope(project: Index, burn: BurnVersion) -> Scope:
    """One module with all of them side by side."""
    crate = Crate(project, "burn")
    crate.root.types = _BurnTypes(crate.root, burn)
    return crate.root


class _BurnTypes(dict[str, Item]):
    def __init__(self, scope: Scope, burn: BurnVersion) -> None:
        super().__init__()
        self._scope = scope
        self._burn = burn
        self._declared: set[str] = set()

    def __contains__(self, name: object) -> bool:
        group = group_of(name, self._burn) if isinstance(name, str) else None
        if group and group not in self._declared:
            self._declared.add(group)
            declare(self._scope, parse(stub_source(group, self._burn), Origin(None)).children)
        return super().__contains__(name)

    def __missing__(self, name: str) -> Item:
        if name in self:
            return self[name]
        raise KeyError(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401
