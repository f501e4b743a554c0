import pytest

from pumice.api.documents import parse_documents
from pumice.api.errors import PumiceError
from pumice.api.files import read_file

TEXT = "name: café\nlines: |\n  one\n  two\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_ends_make_no_difference(encoding, newline):
    content = TEXT.replace("\n", newline).encode(encoding)
    assert parse_documents(content, "f") == [{"name": "café", "lines": "one\ntwo\n"}]


def test_empty_documents_are_left_out():
    assert parse_documents('---\n# nothing\n---\na: 1\n---\n{"b": [2]}\n---\n', "f") == [{"a": 1}, {"b": [2]}]


def test_json_may_be_indented_with_tabs():
    assert parse_documents(b'{\n\t"a": [\n\t\t1\n\t]\n}\n', "f") == [{"a": [1]}]


def test_a_timestamp_stays_text():
    assert parse_documents("at: 2026-01-01T00:00:00Z", "f") == [{"at": "2026-01-01T00:00:00Z"}]


def test_a_merged_key_may_be_overridden():
    [document] = parse_documents("a: &a {x: 1, z: 2}\nb: {<<: *a, x: 3}", "f")
    assert document["b"] == {"x": 3, "z": 2}


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\n b: 2", "line 2: not valid YAML"),
        ("a:\n\tb: 2", "line 2: not valid YAML"),
        ("a: 1\nb: 2\na: 3", 'line 3: not valid YAML: the key "a" appears twice'),
        ("a: *nowhere", "undefined alias"),
        ("a: !!python/name:len", "could not determine a constructor"),
        ("a: !!int many", "not valid YAML"),
        ("a: !!bool maybe", "does not suit its !!tag"),
        ('a: !!float ""', "does not suit its !!tag"),
        ("name: café".encode("latin-1"), "line 1: not valid text; save the file as UTF-8"),
        pytest.param(ALIASES, "aliases expand to more than", id="aliases"),
        ("&a [*a]", "nested more than 100 levels"),
        pytest.param("[" * 101 + "[]" + "]" * 101, "nested more than 100 levels", id="deep"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_file_and_the_cause(text, message):
    with pytest.raises(PumiceError) as raised:
        parse_documents(text, "jobs.yaml")
    assert str(raised.value).startswith("jobs.yaml")
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_file_is_read_up_to_its_limit(tmp_path):
    (path := tmp_path / "f").write_bytes(b"x" * 2**20)
    assert len(read_file(path, 2**20)) == 2**20
    path.write_bytes(b"x" * (2**20 + 1))
    with pytest.raises(PumiceError, match="larger than the limit of 1 MiB"):
        read_file(path, 2**20)


@pytest.mark.parametrize(("name", "cause"), [("missing", "No such file"), (".", "Is a directory")])
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, cause):
    with pytest.raises(PumiceError, match=f"cannot read .*: {cause}"):
        read_file(tmp_path / name, 2**20)
