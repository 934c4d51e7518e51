"""The table of verbs.

A verb is a class in `rules/model.py`, and an entry in the `VERBS` of one module here, beside the functions that read
it from a rules file and carry it out. Its name, its keys and how it is printed all follow from the class.
"""

from ckpt_tool.rules.model import Rule
from ckpt_tool.rules.step import Verb
from ckpt_tool.rules.verbs import arithmetic, folding, names, parts, shapes

VERBS: dict[type[Rule], Verb] = {
    verb.rule_type: verb for module in (names, shapes, parts, arithmetic, folding) for verb in module.VERBS
}
