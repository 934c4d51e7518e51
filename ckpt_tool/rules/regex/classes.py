"""The sets of characters that Rust's regex crate names, each as a test of one character."""

import re
import string
import unicodedata
from collections.abc import Callable
from functools import cache

CharTest = Callable[[str], bool]

_ASCII_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "ascii": "".join(map(chr, range(128))),
    "blank": " \t",
    "cntrl": "".join(map(chr, range(32))) + "\x7f",
    "digit": string.digits,
    "graph": "".join(map(chr, range(33, 127))),
    "lower": string.ascii_lowercase,
    "print": "".join(map(chr, range(32, 127))),
    "punct": string.punctuation,
    "space": string.whitespace,
    "upper": string.ascii_uppercase,
    "word": string.ascii_letters + string.digits + "_",
    "xdigit": string.hexdigits,
}
ASCII_CLASSES: dict[str, CharTest] = {name: members.__contains__ for name, members in _ASCII_CLASSES.items()}

_CATEGORY_NAMES = """
    L letter  Lu uppercaseletter  Ll lowercaseletter  Lt titlecaseletter  Lm modifierletter  Lo otherletter
    M mark  Mn nonspacingmark  Mc spacingmark  Me enclosingmark  N number  Nd decimalnumber  Nl letternumber
    No othernumber  P punctuation  Pc connectorpunctuation  Pd dashpunctuation  Ps openpunctuation
    Pe closepunctuation  Pi initialpunctuation  Pf finalpunctuation  Po otherpunctuation  S symbol  Sm mathsymbol
    Sc currencysymbol  Sk modifiersymbol  So othersymbol  Z separator  Zs spaceseparator  Zl lineseparator
    Zp paragraphseparator  C other  Cc control  Cf format  Co privateuse  Cn unassigned
""".split()  # noqa: SIM905
_CATEGORIES = {
    name: short
    for short, long in zip(_CATEGORY_NAMES[::2], _CATEGORY_NAMES[1::2], strict=True)
    for name in (short.lower(), long)
}

# The joiners, and the letters in circles and squares: word characters whose category does not say so.
_OTHER_WORD_RANGES = [(0x200C, 0x200D), (0x24B6, 0x24E9), (0x1F130, 0x1F149), (0x1F150, 0x1F169), (0x1F170, 0x1F189)]
_END_OF_CASED_CHARACTERS = 0x1F000


def is_word(char: str) -> bool:
    category = unicodedata.category(char)
    if category[0] in "LM" or category in ("Nd", "Nl", "Pc"):
        return True
    return any(low <= ord(char) <= high for low, high in _OTHER_WORD_RANGES)


def is_space(char: str) -> bool:
    return char.isspace() and char not in "\x1c\x1d\x1e\x1f"


def perl_class(letter: str, unicode: bool) -> CharTest:
    r"""`\d`, `\s` or `\w`."""
    if unicode:
        return {"d": str.isdecimal, "s": is_space, "w": is_word}[letter]
    return ASCII_CLASSES[{"d": "digit", "s": "space", "w": "word"}[letter]]


def unicode_class(text: str) -> CharTest | None:
    r"""What `\p{text}` matches, if it is a general category, a script or one of the commonest properties."""
    key, _, value = text.replace(":", "=").rpartition("=")
    if not text.isascii() or text[:1] in ":=":
        return None
    key, loose = (re.sub(r"[ _-]", "", part).lower() for part in (key, value))
    if key in ("", "gc", "generalcategory") and loose in _CATEGORIES:
        return lambda char: unicodedata.category(char).startswith(_CATEGORIES[loose])
    properties: dict[str, CharTest] = {
        "any": bool,
        "ascii": str.isascii,
        "whitespace": is_space,
        "lowercase": str.islower,
        "uppercase": str.isupper,
    }
    if not key and loose in properties:
        return properties[loose]
    return _script(value) if key in ("", "sc", "script") else None


def _script(name: str) -> CharTest | None:
    import re2

    if not re.fullmatch(r"[A-Za-z_]{2,}", name) or name.lower() in ("any", "cs"):
        return None
    options = re2.Options()
    options.log_errors = False
    try:
        script = re2.compile(rf"\p{{{name.title()}}}", options)
    except re2.error:
        return None
    return lambda char: unicodedata.category(char) != "Cs" and script.match(char) is not None


def negated(test: CharTest) -> CharTest:
    return lambda char: not test(char)


def in_any_case(test: CharTest, unicode: bool) -> CharTest:
    return lambda char: any(map(test, _cases(char, unicode)))


def _cases(char: str, unicode: bool) -> str:
    if char.isascii():
        beyond_ascii = {"k": "\N{KELVIN SIGN}", "s": "\N{LATIN SMALL LETTER LONG S}"} if unicode else {}
        return char + char.swapcase() + beyond_ascii.get(char.lower(), "")
    if not unicode:
        return char
    folded = char.casefold()
    return _by_folded_case().get(folded, "") + (folded if len(folded) == 1 else "")


@cache
def _by_folded_case() -> dict[str, str]:
    groups: dict[str, str] = {}
    for char in map(chr, range(_END_OF_CASED_CHARACTERS)):
        if (folded := char.casefold()) != char:
            groups[folded] = groups.get(folded, "") + char
    return groups
