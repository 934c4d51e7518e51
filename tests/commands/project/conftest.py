import json

import pytest


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes files into a scratch working directory. A list of tensor names becomes a manifest."""
    monkeypatch.chdir(tmp_path)
    for name in ("GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)

    def write(contents):
        for name, content in contents.items():
            if isinstance(content, list):
                content = json.dumps({"ckpt": 1, "tensors": {each: {"shape": [4, 2]} for each in content}})
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    return write
