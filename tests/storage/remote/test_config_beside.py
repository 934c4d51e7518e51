import numpy as np
from safetensors.numpy import save

from tests.kit import codes, report
from tests.rust.programs import program


def test_the_config_that_a_program_reads_is_taken_from_the_same_hub_repository(server, tmp_path):
    location = program(tmp_path, 'Saved::load(format!("{dir}/net.json"))?.width')
    weights = save({"fc.weight": np.ones((6, 2), "f4")})
    for name, width, exits in (("right", 6, 0), ("wrong", 7, 1)):
        config = f'{{"width": {width}, "scale": 1.0}}'.encode()
        server.publish(f"me/{name}", {"model.safetensors": weights, "net.json": config})
        flags = ["--against", location, "--loader", "store"]
        (result,) = report("check", f"hf://me/{name}", *flags, exits=exits)["results"]
        assert ("shape-mismatch" in codes(result)) == bool(exits)
