"""`python -m tests.parity.record` has PyTorch write fixtures/parity again.

A port's digest is kept only once real Burn has computed PyTorch's output from it, so `make test` can hold later
ports to that digest without either.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from ckpt_tool.suggest.hub.families import FAMILIES
from tests.parity.families import MEASURED, OUTPUTS, RECORDED, TINY, TOLERANCE, burn_output, digest, port_unedited
from tests.parity.pytorch import make_tiny_models, pytorch_outputs, run_script


def main(scratch):
    folders = make_tiny_models(sorted({port.checkpoint for port in TINY}), RECORDED)
    outputs = pytorch_outputs(folders, scratch)
    lines = []
    for port in TINY:
        folder, expected = folders[port.checkpoint], outputs[port.checkpoint]
        (scratch / str(port)).mkdir()
        weights = port_unedited(folder, port.module, scratch / str(port))
        np.testing.assert_allclose(burn_output(folder, port.module, weights), expected, **TOLERANCE, err_msg=str(port))
        entry = {"digest": digest(weights), "last_output": np.round(expected[0, -1].astype(float), 5).tolist()}
        lines.append(f'"{port}": {json.dumps(entry)}')
    OUTPUTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    run_script("measure_families.py", MEASURED, *FAMILIES)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
