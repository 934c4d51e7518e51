"""What burn-nn's own source declares, in the terms of tests/recorded/declarations.py. Nothing is compiled."""

import json
import subprocess
from pathlib import Path

from ckpt_tool.burn import releases
from ckpt_tool.rust.configs import described_configs
from ckpt_tool.rust.interpreter.session import reading
from ckpt_tool.rust.opening import open_session
from tests.conformance.referee import HERE
from tests.recorded import declarations


def source_folder(series):
    """Where cargo keeps the crate with this release's layers. Until 0.19 that was burn-core."""
    command = ["cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", "host-tuple"]
    listing = subprocess.run(command, cwd=HERE / f"burn-{series}", capture_output=True, text=True, check=True)
    manifests = {package["name"]: package["manifest_path"] for package in json.loads(listing.stdout)["packages"]}
    return Path(manifests.get("burn-nn") or manifests["burn-core"]).parent


def declared_in(folder):
    """Each public config and layer of the crate, by name."""
    with reading(str(folder)):
        session = open_session(str(folder), (), None)
        types = [definition for definition in session.project.own_types() if is_public_layer(definition, folder)]
        names = {definition.name for definition in types}
        configs = [config for config in described_configs(session) if config.name in names]
        return declarations.of_layers(types) | declarations.of_configs(configs)


def is_public_layer(definition, folder):
    is_layer = folder.name.startswith("burn-nn") or definition.scope.path[:1] == ("nn",)
    return is_layer and definition.node.text.startswith("pub ")


def history():
    """Each form that a type has had, under its name and the series that have it, so that a new one adds few lines."""
    forms = {}
    for release in releases.SERIES:
        for name, lines in declared_in(source_folder(f"0.{release.minor}")).items():
            earlier = forms.setdefault(name, [])
            if earlier and earlier[-1]["last"] == release.minor - 1 and earlier[-1]["lines"] == lines:
                earlier[-1]["last"] = release.minor
            else:
                earlier.append({"first": release.minor, "last": release.minor, "lines": lines})
    return {f"{name} {form['first']}-{form['last']}": form["lines"] for name in sorted(forms) for form in forms[name]}
