"""Measures how well one checkpoint fits each model that a source may mean."""

from collections import Counter

from ckpt_tool.burn import releases
from ckpt_tool.burn.loaders import stand_in
from ckpt_tool.burn.stores.keys import Keys
from ckpt_tool.burn.stores.load import PYTORCH_TO_BURN, Load, Reader
from ckpt_tool.burn.stores.view import View, as_they_are
from ckpt_tool.compare.binding import Names, bind, closeness
from ckpt_tool.compare.tensors import compare
from ckpt_tool.core.checkpoint import LEGACY_FORMATS, Checkpoint, is_nameless
from ckpt_tool.core.finding import Place
from ckpt_tool.core.schema import Schema
from ckpt_tool.core.version import BurnVersion
from ckpt_tool.rust.model.request import FAIR_FIT, Fit, Pair
from ckpt_tool.storage.stores import remote_store_of
from ckpt_tool.weights.loading import keys_under, view_under, with_usable_regexes
from ckpt_tool.weights.request import Crate

_AS_PYTORCH = Load(Reader.SAFETENSORS_STORE, adapters=(PYTORCH_TO_BURN,))


class Fitter:
    """The `Weights` of the search for a model."""

    def __init__(self, checkpoint: Checkpoint, crate: Crate, burn: BurnVersion) -> None:
        self.path = checkpoint.location
        self.loaded_path, self.format = crate.out or (checkpoint.location, checkpoint.format)
        self.remote = remote_store_of(checkpoint)
        self.tensor_count = len(checkpoint.tensors)
        self._checkpoint = checkpoint
        self._forced = stand_in(crate.loader, self.format, burn) if crate.loader else None
        self._burn = burn
        self._is_nameless = is_nameless(checkpoint)
        self._keys: dict[Load, tuple[Keys, Names]] = {}
        self._fits: dict[tuple[int, Load | None], tuple[Schema, Fit]] = {}

    def bind(
        self, schema: Schema, load: Load | None, place: Place | None = None, hint: str | None = None
    ) -> Checkpoint:
        """The model, with its open lists and options as the load finds them in the checkpoint."""
        names = None if self._is_nameless else self._keys_and_names(self._in_force(load))[1]
        is_flat = self._checkpoint.format not in LEGACY_FORMATS and self._burn in releases.UNNUMBERED_TUPLES
        return bind(schema, self.path, place, names, hint, numbers_tuples=not is_flat)

    def fit(self, schema: Schema, load: Load | None) -> Fit:
        """How well the checkpoint fits this model under this load."""
        if (id(schema), load) not in self._fits:
            view = self._view(schema, load)
            comparison = compare(view.source, view.target)
            score = round(closeness(view.target, view.source), 9)
            is_whole = score >= FAIR_FIT and not (comparison.missing or comparison.mismatched)
            self._fits[id(schema), load] = schema, Fit(is_whole, score)  # kept, so that no other gets its id
        return self._fits[id(schema), load][1]

    def pairs(self, schema: Schema, load: Load | None) -> dict[str, Pair]:
        """Each tensor of the model, beside the one that it would receive."""
        view = self._view(schema, load)
        found = {name: tensor.shape for name, tensor in view.source.tensors.items()}
        return {name: Pair(tensor.shape, found.get(name)) for name, tensor in view.target.tensors.items()}

    def sizes(self) -> list[int]:
        """The lengths of the checkpoint's lists, then those of its tensors' axes, the most common first."""
        names = Names(self._checkpoint.tensors)
        lengths = Counter(names.length(path) for path in names.below)
        axes = Counter(size for tensor in self._checkpoint.tensors.values() for size in tensor.shape)
        ranked = [size for counts in (lengths, axes) for size, _ in counts.most_common()]
        return [size for size in dict.fromkeys(ranked) if size]

    def _in_force(self, load: Load | None) -> Load:
        if self._forced:
            return self._forced
        if load and load.reader is not Reader.BY_HAND:
            return with_usable_regexes(load)
        return _AS_PYTORCH if self._checkpoint.convention == "pytorch" else Load(Reader.RECORDER)

    def _keys_and_names(self, load: Load) -> tuple[Keys, Names]:
        if load not in self._keys:
            keys = keys_under(self._checkpoint, load, self._burn)
            self._keys[load] = keys, Names(keys.originals)
        return self._keys[load]

    def _view(self, schema: Schema, load: Load | None) -> View:
        model = self.bind(schema, load)
        if self._is_nameless:
            tensors = dict(self._checkpoint.tensors)
            for name, position in zip(model.tensors, list(tensors), strict=False):
                tensors[name] = tensors.pop(position)
            return as_they_are(self._checkpoint._replace(tensors=tensors), model)
        in_force = self._in_force(load)
        return view_under(self._checkpoint, model, in_force, self._keys_and_names(in_force)[0], self._burn)
