"""The values of a module's fields, from the model as it was built and bound."""

from collections import defaultdict
from typing import Any

from ckpt_tool.burn.functions import function_of
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.names import join, leaf, parent, prefixes
from ckpt_tool.rust.forward.values import NONE, UNKNOWN, Items, Part, Struct, Value, some
from ckpt_tool.rust.index.items import Function, Scope, TypeDef
from ckpt_tool.rust.index.types import ANY, Type
from ckpt_tool.rust.interpreter.session import Session
from ckpt_tool.rust.syntax import Node

_LISTS = ("Vec", "[]", "()")


def is_parameter(part: Part) -> bool:
    return part.type.wrapper in ("Param", "RunningState")


def users_type(part: Part) -> TypeDef | None:
    """The part's struct or enum, unless it is Burn's or unknown."""
    head = part.type.head
    return head if isinstance(head, TypeDef) and not head.is_burns else None


class Fields:
    def __init__(self, session: Session, model: Checkpoint) -> None:
        self.session = session
        self.model = model
        self.block_scopes: dict[Node, Scope] = {}
        self._with_tensors = {path for name in model.tensors for path in prefixes(name)}
        self._unread = {part.path for part in model.unchecked if not part.assumed} - model.modules.keys()
        self.children: dict[str, dict[str, None]] = defaultdict(dict)
        """The names below each path, in order."""
        for name in (*model.modules, *model.tensors, *sorted(self._unread)):
            while name and leaf(name) not in self.children[parent(name)]:
                self.children[parent(name)][leaf(name)] = None
                name = parent(name)

    def exists(self, path: str) -> bool:
        """Whether the model has a module, a list of them or a tensor here."""
        return not path or leaf(path) in self.children.get(parent(path), ())

    def holds_tensors(self, path: str) -> bool:
        return path in self._with_tensors or path in self._unread

    def field(self, owner: Part, name: str) -> Value:
        """`owner.name`."""
        declared = self.session.types.variants(owner.type).get(None, {}).get(name, ANY)
        known = self.model.settings.get(owner.path) if owner.path in self.model.modules else owner.constant
        constant = known.get(name, UNKNOWN) if isinstance(known, dict) else UNKNOWN
        return self.value(join(owner.path, name), declared, constant)

    def value(self, path: str, declared: Type, constant: Any = UNKNOWN) -> Value:
        """What lies at this path. `constant` is its JSON, if it is a setting whose value is known."""
        if declared.head == "Option":
            return self._option(path, declared, constant)
        if declared.head in _LISTS:
            return self._list(path, declared, constant)
        if isinstance(constant, int):
            return constant
        if self.exists(path):
            return Part(path, self._as_built(path, declared))
        return Part(path, declared, constant) if isinstance(declared.head, TypeDef) else UNKNOWN

    def _option(self, path: str, declared: Type, constant: Any) -> Value:
        if self.exists(path) or constant not in (None, UNKNOWN):
            return some(self.value(path, declared.item, constant))
        return NONE if constant is None or _is_saved(declared) else UNKNOWN

    def _list(self, path: str, declared: Type, constant: Any) -> Value:
        constants: list[Any] = []
        if isinstance(constant, list | tuple):
            constants = list(constant)
        elif declared.head == "()":
            constants = [UNKNOWN] * len(declared.arguments)
        elif self.exists(path) or _is_saved(declared):
            positions = [int(name) for name in self.children.get(path, ()) if name.isdigit()]
            constants = [UNKNOWN] * (max(positions, default=-1) + 1)
        else:
            return UNKNOWN
        items = []
        for position, item in enumerate(constants):
            item_type = declared.argument(position) if declared.head == "()" else declared.item
            items.append(self.value(join(path, str(position)), item_type, item))
        return Items(tuple(items))

    def _as_built(self, path: str, declared: Type) -> Type:
        """A field of a generic type has the type that the constructor gave it."""
        name = self.model.modules.get(path)
        if name is None or isinstance(declared.head, TypeDef):
            return declared
        project = self.session.project
        project.read_mentions([name])
        own = [definition for definition in project.own_types() if definition.name == name]
        found = own[0] if len(own) == 1 else project.burn_scope.types.get(name)
        return Type(found) if isinstance(found, TypeDef) and len(own) < 2 else declared

    def variant(self, part: Part) -> Struct | None:
        """The variant that an enum has, with its content. None if that is not known."""
        name, content = self._variant_name(part)
        declared = self.session.types.variants(part.type).get(name) if name else None
        if name is None or declared is None:
            return None
        if list(declared) == ["0"]:
            return Struct(name, {"0": self.value(join(part.path, name), declared["0"], content)})
        return Struct(name, {key: self.value(join(join(part.path, name), key), of) for key, of in declared.items()})

    def _variant_name(self, part: Part) -> tuple[str | None, Any]:
        if isinstance(part.constant, str):
            return part.constant, UNKNOWN
        if isinstance(part.constant, dict) and len(part.constant) == 1:
            return next(iter(part.constant.items()))
        name = self.model.settings.get(part.path, {}).get("variant")
        return name if isinstance(name, str) else None, UNKNOWN

    def member(self, of: Type, name: str) -> Function | None:
        """The user's `of::name`: the type's own, or else a trait's."""
        types = self.session.types
        functions = [member for member in self.session.project.members.get(name, ()) if isinstance(member, Function)]
        functions = [function for function in functions if function.scope.crate.file]
        fitting = [function for function in functions if types.fit(function.owner, of) is not None]
        inherent = [function for function in fitting if function.owner and not function.owner.node.get("trait")]
        defaults = [function for function in functions if function.owner and function.owner.is_trait]
        found = inherent or fitting or (defaults if isinstance(of.head, TypeDef) else [])
        return found[0] if found and of.head is not None else None

    def function(self, part: Part) -> str | None:
        """What one of Burn's layers without tensors computes."""
        name, _ = self._variant_name(part)
        path = join(part.path, name) if name else part.path
        if self.model.settings.get(path, {}).get("approximate") is True:
            return "gelu_approximate"
        return function_of(name or part.type.name)


def _is_saved(of: Type) -> bool:
    """Whether the model would list it, if it were there."""
    if of.wrapper in ("Param", "RunningState", "Ignored"):
        return of.wrapper != "Ignored"
    if isinstance(of.head, TypeDef):
        return "Module" in of.head.derives
    return of.head in (*_LISTS, "Option") and any(map(_is_saved, of.arguments))
