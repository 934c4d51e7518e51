"""Sizes that come from a vocabulary: that of a Hugging Face tokenizer, or the lines of a text file."""

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.limits import MIB
from ckpt_tool.core.schema import ReasonKind
from ckpt_tool.rust.index.types import Type
from ckpt_tool.rust.interpreter.coercion import integer
from ckpt_tool.rust.interpreter.inputs import FileRead
from ckpt_tool.rust.interpreter.library.call import Call
from ckpt_tool.rust.interpreter.library.registry import FILE_CONTENT, function, method, run_method
from ckpt_tool.rust.interpreter.numbers import USIZE
from ckpt_tool.rust.interpreter.text import PATH, STRING, concatenated
from ckpt_tool.rust.interpreter.values import NONE, UNIT, FileContent, Items, Many, Map, Record, Value, ok, some
from ckpt_tool.rust.serde.locating import DataFile, locate
from ckpt_tool.serde.formats import Format
from ckpt_tool.serde.types import Json

_TOKENIZER = "tokenizers::Tokenizer"
_USUAL_NAME = "tokenizer.json"
_LARGEST_TEXT = 4 * MIB
_MOST_PIECES_FOLLOWED = 256
"""Of a longer text only the number of pieces is kept, so that reading training data does not use up the steps."""


class _Vocabulary(NamedTuple):
    own: dict[str, int]
    with_added: dict[str, int]


def _tokenizer(content: FileContent) -> Value:
    return ok(Record(Type(_TOKENIZER), None, {"file": content}))


@function(_TOKENIZER, "from_file")
def _from_file(call: Call) -> Value:
    return _tokenizer(FileContent(call.settled(0, PATH), call.node.place))


@function(_TOKENIZER, "from_bytes", "from_str")
def _from_content(call: Call) -> Value | None:
    content = call.argument(0)
    return _tokenizer(content) if isinstance(content, FileContent) else None


@function(_TOKENIZER, "from_pretrained")
def _from_hub(call: Call) -> Value:
    folder = call.frame.unknown(call.node, "is downloaded")
    return _tokenizer(FileContent(concatenated([folder, "/", _USUAL_NAME], PATH), call.node.place))


@method(_TOKENIZER, "with_padding", "with_truncation", "with_post_processor", "with_decoder")
@method(_TOKENIZER, "encode", "encode_batch", "decode", "decode_batch", "id_to_token", "save")
def _keeps_the_vocabulary(call: Call) -> Value:
    return call.frame.unknown(call.node)


@method(_TOKENIZER, "get_vocab_size", "get_vocab", "token_to_id")
def _ask_vocabulary(call: Call) -> Value | None:
    from ckpt_tool.rust.serde.documents import cached, not_at_hand, open_data

    frame, argument = call.frame, call.argument(0)
    content = call.receiver.fields.get("file") if isinstance(call.receiver, Record) else None
    if not isinstance(content, FileContent) or not isinstance(argument, bool | str):
        return None
    of = USIZE if call.name == "get_vocab_size" else Type()
    found = locate(frame, content, _USUAL_NAME)
    if found is None:
        return not_at_hand(content, ReasonKind.DATA_FILE, of)
    try:
        vocabulary = cached(
            frame, ("vocabulary", found.file), lambda: _vocabulary(open_data(frame, found, Format.JSON).value)
        )
    except CkptError as error:
        return not_at_hand(content, ReasonKind.DATA_FILE, of, error)
    frame.machine.note_read(FileRead(found.file, found.found, content.place))
    tokens = vocabulary.own if argument is False else vocabulary.with_added
    if call.name == "get_vocab_size":
        return len(tokens)
    if call.name == "token_to_id":
        return some(integer(tokens[argument], "u32")) if argument in tokens else NONE
    return Map(Type("HashMap"), {token: (token, integer(number, "u32")) for token, number in tokens.items()})


def _vocabulary(json: Json) -> _Vocabulary:
    """BPE, WordPiece and WordLevel map tokens to ids. Unigram lists tokens with their scores."""
    try:
        listed = json["model"]["vocab"]
        if isinstance(listed, list):
            own = {str(token): number for number, (token, _) in enumerate(listed)}
        else:
            own = {token: int(number) for token, number in listed.items()}
        added = {str(token["content"]): int(token["id"]) for token in json.get("added_tokens") or ()}
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise CkptError("it is not a tokenizer's file") from None
    if len(own) != len(listed):
        raise CkptError("it lists a token twice, which releases of `tokenizers` count differently")
    return _Vocabulary(own, added | own)


@method(FILE_CONTENT, "lines", "split", "split_whitespace", "chars", "trim", "trim_end", "parse")
def _of_text(call: Call) -> Value | None:
    from ckpt_tool.rust.serde.documents import cached, not_at_hand

    frame, content = call.frame, call.receiver
    assert isinstance(content, FileContent)
    if content.is_reader and call.name != "lines":
        return None
    found = locate(frame, content)
    if found is None or found.is_guess:
        return not_at_hand(content, ReasonKind.DATA_FILE)
    try:
        text = cached(frame, ("text", found.file), lambda: _text_of(found))
    except CkptError as error:
        return not_at_hand(content, ReasonKind.DATA_FILE, error=error)
    frame.machine.note_read(FileRead(found.file, found.found, content.place))
    if content.is_reader:
        call.update(frame.unknown(call.node, "is read to its end"), UNIT)
    result = run_method(Call(frame, call.node, call.name, call.arguments, call.expected, call.turbofish, text))
    if isinstance(result, Items) and len(result.items) > _MOST_PIECES_FOLLOWED:
        piece = frame.unknown(call.node, f"has over {_MOST_PIECES_FOLLOWED} pieces", STRING, ReasonKind.DATA_FILE)
        result = Many(piece, len(result.items), "iterator")
    if content.is_reader and isinstance(result, Items):
        return Items(tuple(map(ok, result.items)), "iterator")
    if content.is_reader and isinstance(result, Many):
        return Many(ok(result.item), result.length, "iterator")
    return result


def _text_of(file: DataFile) -> str:
    from ckpt_tool.rust.serde.documents import read_bytes

    try:
        return read_bytes(file, _LARGEST_TEXT).decode()
    except UnicodeDecodeError:
        raise CkptError("it is not UTF-8 text") from None
