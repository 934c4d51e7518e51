"""The fields of a config in `--trained-with` that no comparison has reached, so that none passes for unchanged."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ckpt_tool.burn.configs.choosing import choose
from ckpt_tool.burn.configs.settings import is_for_training
from ckpt_tool.burn.configs.upgrade import upgrade
from ckpt_tool.core.checkpoint import Checkpoint
from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.finding import Code, Finding, Place, finding
from ckpt_tool.core.names import is_index, join, leaf
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.core.wording import some
from ckpt_tool.rust.configs import config_types
from ckpt_tool.serde.document import Document
from ckpt_tool.serde.types import Enum, Struct
from ckpt_tool.storage.config_files import open_document
from ckpt_tool.suggest.hub.config import HubConfig
from ckpt_tool.suggest.hub.settings import keys_of
from ckpt_tool.weights.options import VerdictOptions
from ckpt_tool.weights.release import release_for
from ckpt_tool.weights.request import Crate

_BOOKKEEPING = re.compile(
    r"^_|^(architectures|model_type|transformers[._].*|(torch_)?dtype|use_cache|auto_map|id2label|label2id)$"
    r"|^(task_specific_params|tie_word_embeddings|return_dict|output_.*|pretraining_tp|gradient_checkpointing)$"
    r"|_tokens?(_ids?)?$|^forced_|layerdrop|^max_(position_embeddings|length)$"
    r"|epoch|batch|workers|optimizer|scheduler|shuffle|warmup|_(dir|path)$"
)
"""What says where a config comes from, how text is generated or how training ran, and not what the model computes."""
_NOT_SIZES = frozenset({*keys_of("heads"), *keys_of("theta"), *keys_of("rotary width")})
"""Whole numbers that equal an axis's length only by chance."""
_MOST_NAMES = 12
_MOST_DEPTH = 8


class ConfigFields:
    """A config of training, beside the crate that may or may not read each of its fields."""

    def __init__(self, location: str, crate: Crate) -> None:
        of_crate = config_types(crate.location, crate.options.features, crate.burn)
        self._document = open_document(location)
        self._today = open_document(crate.options.config) if crate.options.config else None
        burn = crate.burn or release_for(VerdictOptions(), of_crate.release).burn
        self._upgraded = _in_todays_spelling(self._document, of_crate.types, burn)
        structs = (described for described in of_crate.types if isinstance(described, Struct))
        self._declared = {field.key for struct in structs for field in struct.fields}

    def as_hub_config(self) -> HubConfig:
        """What is worth holding against the model's own settings. What the crate reads is compared by building it."""
        values = self._document.value if isinstance(self._document.value, dict) else {}
        if "model_type" not in values:
            values = {key: value for key, value in values.items() if self._may_be_ignored(key, value)}
        return HubConfig(self._document.file, values)

    def uncompared(self, trained: Checkpoint, compared_keys: Collection[str]) -> tuple[list[Finding], list[str]]:
        """A warning for the fields that the crate ignores or that have changed, and a note for the rest.

        `trained` is the model as this config builds it.
        """
        today = dict(_fields(self._today)) if self._today else {}
        sizes, settings = _sizes(trained), _setting_values(trained)
        upgraded = dict(_fields(self._upgraded))
        at_risk, unknown = [], []
        for path, value in _fields(self._document):
            key = leaf(path)
            if key in compared_keys or (type(value) is int and value in sizes and key not in _NOT_SIZES):
                continue
            if self._declared.isdisjoint(path.split(".")[-2:]):
                at_risk.append(path)
            elif repr(value) in settings:
                continue
            elif path not in today:
                unknown.append(path)
            elif today[path] not in (value, upgraded.get(path)):
                at_risk.append(path)
        notes = [f"Not compared, since no layer has them as settings: {some(unknown, _MOST_NAMES)}."] if unknown else []
        return [self._warning(at_risk)] if at_risk else [], notes

    def _warning(self, names: list[str]) -> Finding:
        message = f"not compared, since no layer has them as settings: {some(names, _MOST_NAMES)}"
        hint = "Check them against `forward` yourself. To go on, pass --allow unchecked."
        place = Place(self._document.file)
        return finding(Code.UNCHECKED, message, level="warning", names=names, place=place, hint=hint)

    def _may_be_ignored(self, key: str, value: Any) -> bool:
        """A crate may declare `hidden_act: String` and never look at it."""
        return key not in self._declared or (isinstance(value, str) and value.islower())


def _in_todays_spelling(document: Document, types: Sequence[Struct | Enum], burn: BurnVersion) -> Document:
    """An older Burn wrote some values otherwise, such as a padding, and that is no change."""
    try:
        return upgrade(document, choose(document.value, types, burn), burn).document
    except CkptError:  # it is none of the crate's types
        return document


def _fields(document: Document) -> Iterator[tuple[str, Any]]:
    """Each dotted path with its value, but for those that cannot change the model's output."""
    pending = [("", document.value, 0)]
    while pending:
        path, value, depth = pending.pop()
        if isinstance(value, dict) and depth < _MOST_DEPTH:
            wanted = (key for key in reversed(value) if not _BOOKKEEPING.search(key) and not is_for_training(key))
            pending += [(join(path, key), value[key], depth + 1) for key in wanted]
        elif path and value is not None:
            yield path, value


def _sizes(model: Checkpoint) -> set[int | None]:
    """The lengths of axes and lists, which the comparison of tensors covers."""
    lengths = {int(step) + 1 for name in model.tensors for step in name.split(".") if is_index(step)}
    return {size for tensor in model.tensors.values() for size in tensor.shape} | lengths


def _setting_values(model: Checkpoint) -> set[str]:
    return {repr(value) for settings in model.settings.values() for value in settings.values()}
