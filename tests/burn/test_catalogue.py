"""The catalogue of layers and configs, against what burn-nn's source declares in each release."""

import pytest

from ckpt_tool.burn import releases
from tests.recorded import declarations


@pytest.mark.parametrize("release", releases.SERIES, ids=str)
def test_the_catalogue_declares_what_burns_source_does(release):
    in_source = declarations.recorded_for(release)
    in_catalogue = declarations.in_catalogue(release)
    assert {"Linear", "LinearConfig"} < in_source.keys()
    assert {name: in_catalogue.get(name) for name in in_source} == in_source


@pytest.mark.parametrize("release", releases.SERIES, ids=str)
def test_the_catalogue_has_a_layers_config_only_in_the_releases_that_do(release):
    ever_declared = {name for other in releases.SERIES for name in declarations.recorded_for(other)}
    configs = {name for name in declarations.burn_types(release) if name.endswith("Config")}
    assert configs & ever_declared <= declarations.recorded_for(release).keys()
