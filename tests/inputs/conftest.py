import pytest

from pumice.inputs.workload import read_workload


@pytest.fixture
def read(tmp_path, monkeypatch):
    """`read(nodes_yaml="...")` reads that text as the file nodes.yaml."""
    monkeypatch.chdir(tmp_path)

    def read(**texts):
        names = [name.replace("_", ".") for name in texts]
        for name, text in zip(names, texts.values(), strict=True):
            (tmp_path / name).write_bytes(text.encode())
        return read_workload(names)

    return read
