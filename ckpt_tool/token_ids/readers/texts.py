"""Tell apart the kinds of text file that hold indices."""

import os
import re

from ckpt_tool.token_ids.readers.cells import Use, is_numeric, is_usual
from ckpt_tool.token_ids.readers.lines import Text
from ckpt_tool.token_ids.readers.records import looks_like_json, read_json
from ckpt_tool.token_ids.readers.tables import read_table
from ckpt_tool.token_ids.readers.tally import Tally
from ckpt_tool.token_ids.readers.vocabulary import numbered_side, read_numbered, read_vocabulary

_SAMPLE_LINES = 200


def read_text_indices(text: Text, part: str | None, use: Use, tally: Tally) -> None:
    """A list of words and a table of one column can look the same, so here the file's name counts too."""
    name = os.path.basename(text.name).lower().removesuffix(".gz")
    is_table = name.endswith((".csv", ".tsv", ".tab"))
    is_vocabulary = "vocab" in name and name.endswith(".txt") and part is None
    if name.endswith((".json", ".jsonl", ".ndjson")) or (not is_table and not is_vocabulary and looks_like_json(text)):
        read_json(text, part, use, tally)
    elif is_table or part is not None or ("vocab" not in name and _holds_numbers(text, use)):
        read_table(text, part, use, tally)
    elif (side := numbered_side(text, use)) is not None:
        read_numbered(text, side, tally)
    else:
        read_vocabulary(text, tally)


def _holds_numbers(text: Text, use: Use) -> bool:
    lines = [line for line in text.head.splitlines()[:_SAMPLE_LINES] if line.strip() and not is_usual(line, use)]
    numeric = sum(any(map(is_numeric, re.split(r"[\t;,|]", line))) for line in lines)
    return numeric * 2 > len(lines)
