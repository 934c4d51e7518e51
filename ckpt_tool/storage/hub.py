"""From `hf://owner/model[@revision][/file]` to one file of one commit."""

import json
import os
import posixpath
import re
from urllib.parse import quote, unquote

from huggingface_hub.utils import build_hf_headers

from ckpt_tool.core.errors import CkptError
from ckpt_tool.core.fields import NamedTuple
from ckpt_tool.core.finding import Place
from ckpt_tool.core.wording import did_you_mean, some
from ckpt_tool.storage.address import Address
from ckpt_tool.storage.web import get_whole

_REFERENCE = re.compile(
    r"hf://(?:(?P<kind>models|datasets|spaces)/)?(?P<repository>\w[\w.-]*(?:/\w[\w.-]*)?)"
    r"(?:@(?P<revision>refs/(?:pr|convert)/[\w.-]+|[^/?]+))?(?:/(?P<path>[^?]*))?(?:\?.*)?",
    re.ASCII,
)
_PAGE = re.compile(
    r"(?P<repository>(?:(?:datasets|spaces)/)?[\w.-]+/[\w.-]+)"
    r"(?:/(?:resolve|blob|raw|tree)/(?P<revision>refs/pr/\d+|[^/?]+)(?P<path>/[^?]*)?)?/?(?:\?download=true)?"
)
# Safetensors first: its whole header is one request, and it holds nothing but tensors.
_USUAL_NAMES = ("model.safetensors", "model.safetensors.index.json")
_ENDINGS = (
    (".safetensors.index.json",),
    (".safetensors",),
    (".bpk",),
    (".bin.index.json",),
    ("pytorch_model.bin",),
    (".pt", ".pth", ".ckpt"),
    (".mpk", ".mpk.gz"),
)
_DENIED = (
    "Check the name. For a private or gated repository, ask for access on its page, then set HF_TOKEN or run:\n"
    "  hf auth login"
)


class Commit(NamedTuple):
    """A repository at one moment, so that every shard comes from the same upload."""

    shown: str
    base: Address
    files: frozenset[str]

    def address(self, path: str) -> Address:
        shown = f"{self.shown}/{path}"
        if path not in self.files:
            hint = did_you_mean(path, self.files) or f"It holds {some(sorted(self.files), 6) or 'nothing'}."
            raise CkptError("no such file: the repository does not list it", hint=hint, place=Place(shown))
        return self.base._replace(url=f"{self.base.url}/{quote(path)}", shown=shown)


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def as_reference(url: str) -> str | None:
    """The `hf://` form of an address on the Hub, such as one copied from a browser; None for any other."""
    if url.startswith("hf://"):
        return url
    page = _PAGE.fullmatch(url.removeprefix(endpoint() + "/"))
    if page is None:
        return None
    revision = "" if page["revision"] in (None, "main") else f"@{page['revision']}"
    return f"hf://{page['repository']}{revision}{unquote(page['path'] or '')}"


def resolve(reference: str) -> tuple[Commit, str]:
    """The commit that the reference names now, and the path of the file in it."""
    parts = _REFERENCE.fullmatch(reference)
    if parts is None:
        hint = "Write hf://owner/model, hf://owner/model/file or hf://owner/model@revision/file."
        raise CkptError("this names no repository on the Hub", hint=hint, place=Place(reference.partition("?")[0]))
    commit = _pin(parts["kind"] or "models", parts["repository"], parts["revision"])
    path = (parts["path"] or "").strip("/")
    is_folder = not path or any(file.startswith(path + "/") for file in commit.files)
    return commit, _checkpoint_in(commit, path) if is_folder else path


def _pin(kind: str, repository: str, revision: str | None) -> Commit:
    where = repository if kind == "models" else f"{kind}/{repository}"
    shown = f"hf://{where}" + (f"@{revision}" if revision else "")
    url = f"{endpoint()}/api/{kind}/{repository}/revision/{quote(unquote(revision or 'main'), safe='')}"
    headers = build_hf_headers(library_name="ckpt")  # with the user's token, unless the user has turned that off
    listing = Address(url, shown, headers, _DENIED, "Check the repository's name and the revision.")
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise listing.error("HF_HUB_OFFLINE is set", "Unset it, or give the path of a downloaded copy.")
    content = get_whole(listing)
    try:
        answer = json.loads(content)
        sha = quote(answer["sha"], safe="")
        files = frozenset(str(entry["rfilename"]) for entry in answer["siblings"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise listing.error("the server's answer is not a list of files", "Check HF_ENDPOINT and any proxy.") from None
    return Commit(shown, listing._replace(url=f"{endpoint()}/{where}/resolve/{sha}"), files)


def _checkpoint_in(commit: Commit, folder: str) -> str:
    here = sorted(file for file in commit.files if posixpath.dirname(file) == folder)
    for name in _USUAL_NAMES:
        if posixpath.join(folder, name) in commit.files:
            return posixpath.join(folder, name)
    place = Place(f"{commit.shown}/{folder}".rstrip("/"))
    for endings in _ENDINGS:
        found = [file for file in here if file.endswith(endings)]
        if len(found) == 1:
            return found[0]
        if found:
            hint = f"Name one, as in {commit.shown}/{found[0]}"
            raise CkptError(f"it holds several checkpoints: {some(found)}", hint=hint, place=place)
    elsewhere = sorted(file for file in commit.files if any(map(file.endswith, _ENDINGS)))
    hint = f"Name one of these files: {some(elsewhere)}" if elsewhere else f"Name a file: {some(here, 6)}"
    raise CkptError("there is no checkpoint at this level", hint=hint, place=place)
