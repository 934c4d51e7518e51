"""Make a saved config one that today's code loads, and that means what it meant."""

from ckpt_tool.burn.configs.migrate import mend, without_equal_repeats
from ckpt_tool.burn.configs.recognising import find_sections
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.serde.changes import Change
from ckpt_tool.serde.document import Document
from ckpt_tool.serde.types import Type
from ckpt_tool.serde.values import JsonNode, copied, same


class Upgraded(NamedTuple):
    document: Document
    changes: list[Change]


def as_meant(document: Document, of: Type) -> Document:
    """For building a model: Burn's own parts say today what they said when saved. The user's defaults stay out."""
    document = document._replace(whole=copied(document.whole))
    return document.with_value(mend(document.node, of, own_defaults=False)[0])


def upgrade(document: Document, of: Type | None, burn: BurnVersion) -> Upgraded:
    """Repair a config and bring it to this release. With no type, only Burn's own sections are touched."""
    changes = [Change("repair", "", flaw.what, line=flaw.line) for flaw in document.flaws]
    document = document._replace(whole=copied(document.whole), flaws=())
    changes += without_equal_repeats(JsonNode(document.whole))
    if of is not None:
        value, mended = mend(document.node, of)
        return Upgraded(document.with_value(value), changes + mended)
    for section in find_sections(document.node, burn):
        node = section.node
        if not section.is_settled:
            names = " or ".join(section.names)
            caveat = "Only the source can tell, so it is left as it is"
            changes.append(Change("leave", node.path, f"it may be a {names}", line=node.line, caveat=caveat))
            continue
        value, mended = mend(node, section.candidates[0])
        if not same(value, node.value):
            node.value.clear()
            node.value.update(value)
            changes += mended
    return Upgraded(document, changes)
