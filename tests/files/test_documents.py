import pytest

from persona_test.core.errors import InputError
from persona_test.files.documents import read_document, read_json
from persona_test.files.text import read_text


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def test_yaml_scalars_stay_as_typed(tmp_path):
    text = "id: 007\non: No\noptions: [None, null, yes, 1.50, 1e3, 12:30, 2024-01-02]\nanswer: null\nword: 'null'"
    assert read_document(written(tmp_path / "d.yaml", text)) == {
        "id": "007",
        "on": "No",
        "options": ["None", "null", "yes", "1.50", "1e3", "12:30", "2024-01-02"],
        "answer": "",
        "word": "null",
    }


def test_json_scalars_stay_as_typed_and_text_is_not_taken_for_a_comment(tmp_path):
    text = '{"n": [1.50, 12345678901234567890, true, null,], /* why */ "url": "http://x/*y*/ ,]"}'
    assert read_document(written(tmp_path / "d.json", text)) == {
        "n": ["1.50", "12345678901234567890", "true", ""],
        "url": "http://x/*y*/ ,]",
    }


def test_anchors_and_merges_work(tmp_path):
    text = "base: &base {kind: open, text: Hi}\nown: {<<: *base, text: Bye}\ncopy: *base"
    document = read_document(written(tmp_path / "d.yaml", text))
    assert (document["own"], document["copy"]) == ({"kind": "open", "text": "Bye"}, {"kind": "open", "text": "Hi"})


def test_a_yaml_tag_runs_nothing(tmp_path):
    path = written(tmp_path / "d.yaml", f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']")
    with pytest.raises(InputError, match=r"line 1: the tag .* is not allowed"):
        read_document(path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d.yaml", "a: 1\nb: 2\na: 3", "line 3: the key 'a' appears twice"),
        ("d.yaml", "a:\n\tb: 1", "line 2: .*spaces, not tabs"),
        ("d.yaml", "a: &loop [*loop]", "names no earlier anchor"),
        ("d.yaml", "text: {{name}}", "a key must be text"),
        ("d.yaml", "# only a comment", "the file is empty"),
        ("d.json", '{"a": 1, "a": 2}', "the key 'a' appears twice"),
        ("d.json", '{"a": 1\n"b": 2}', "line 2: not valid JSON"),
    ],
)
def test_a_broken_document_names_its_line(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_document(written(tmp_path / name, text))


def test_stored_json_keeps_its_types(tmp_path):
    assert read_json(written(tmp_path / "d.json", '\ufeff{"a": [1, 0.5, true, null]}')) == {"a": [1, 0.5, True, None]}


@pytest.mark.parametrize("text", ["[NaN]", "[1e999]", '{"a": 1} {"b": 2}', '{"a": ', "[" * 60 + "]" * 60, "9" * 5000])
def test_stored_json_is_strict(tmp_path, text):
    with pytest.raises(InputError, match=r"d\.json"):
        read_json(written(tmp_path / "d.json", text))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_text_padded_with_zeros_is_read(tmp_path, encoding):
    path = tmp_path / "record.txt"
    path.write_bytes(("The café opened." + "\0" * 54 + "\n").encode(encoding) * 20)
    assert read_text(path) == "The café opened.\n" * 20
