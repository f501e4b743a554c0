import io
import json

import pytest
import yaml

from pumice.api.errors import PumiceError
from pumice.inputs.objects import MANIFESTS, objects_in, read_texts

A = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}
B = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b", "annotations": {"note": "🙂"}}}
LIST = {"apiVersion": "v1", "kind": "List", "items": [A, B]}
FORMS = {
    "documents": "# nodes\n---\n" + yaml.safe_dump_all([A, None, B]) + "---\n",
    "list": yaml.safe_dump(LIST),
    "json": json.dumps(LIST, indent="\t"),
    "array": json.dumps([A, B], indent=2),
    "concatenated": json.dumps(A, indent=4) + json.dumps(B, indent=4),
    "json-lines": f"{json.dumps(A)}\n\n{json.dumps(B)}\n",
    "json-documents": f"{json.dumps(A)}\n---\n{json.dumps(B, ensure_ascii=False)}\n",
    "typed-list": json.dumps(
        {"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": n["metadata"]} for n in (A, B)]},
        indent=1,
    ),
}


def read_objects(paths):
    return [found for source, text in read_texts(paths, MANIFESTS) for found in objects_in(text, source)]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_every_form_gives_the_same_objects_and_knows_its_lines(tmp_path, form, encoding, newline):
    (path := tmp_path / "nodes").write_text(FORMS[form], encoding=encoding, newline=newline)
    found = read_objects([str(path)])
    assert [each.document for each in found] == [A, B]
    line = found[1].line_of(["metadata", "name"])
    assert "name: b" in FORMS[form].replace('"', "").splitlines()[line - 1]
    assert found[1].line_of(["metadata", "absent", 3]) == found[1].line_of(["metadata"])


def test_a_folder_is_read_in_order_without_hidden_and_other_files(tmp_path):
    for name in ("z.yml", "sub/b.JSON", "a.yaml", ".git/c.yaml", "README.md"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"file": name}))
    found = read_objects([str(tmp_path), str(tmp_path / "a.yaml")])
    assert [each.document["file"] for each in found] == ["a.yaml", "sub/b.JSON", "z.yml"]


def test_a_folder_with_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(PumiceError, match=r"holds no file that ends in \.yaml"):
        read_objects([str(tmp_path)])


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\n\nkind: Node\n")))
    [found] = read_objects(["-"])
    assert (found.document, found.source, found.line) == ({"kind": "Node"}, "standard input", 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\n---\nNo resources found\n", "line 3: expected an object with apiVersion and kind"),
        ("kind: List\nitems:\n- {}\n- 7\n", "line 4: expected an object"),
        ('{"a": 1}\n{"a": 1}\n{"a": }\n', "line 3: not valid JSON: Expecting value"),
        ('{"a": 1,\n"a": 2}', 'line 2: not valid YAML: the key "a" appears twice'),
        ('{"a": 1}\n{"b": 1}\n{"a": 1, "a": 2}', 'line 3: not valid JSON: the key "a" appears twice'),
        ("a: 1\nname: {{ .Values.name }}\n", "line 2: .*a template that was not rendered"),
        ("a: 1\nb: \x00", "line 2: not valid YAML: control characters"),
        ("a:\n  <<: 3", "line 2: .*<< takes a mapping"),
    ],
)
def test_an_error_names_the_line(tmp_path, text, message):
    (path := tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(PumiceError, match=f"bad.yaml, {message}"):
        read_objects([str(path)])
