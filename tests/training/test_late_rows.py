"""`check` warns of a row that `load_dataset` meets too late in a large file, and of no other."""

import json

import datasets
import pytest

import playground
from playground.checks import shapes
from tests.training.support import calling, jsonl, loaded, pair

VALUES = [None, "May", "2026-05-01", 1, 0.5, [], [3], ["a"], {"a": 1}, {"a": 1, "b": "x"}, {"a": None}]


def late_warnings(path):
    return [each.message for each in playground.check(path, model="pocket") if "first 10 MB" in each.message]


def test_a_late_tool_call_is_named_unless_the_file_is_one_array(tmp_path):
    rows = [pair(f"Name harbour {number}.") | {"id": "x" * 900_000} for number in range(13)]
    rows.append(calling(port="Wick") | {"id": "late"})
    file, array = jsonl(tmp_path / "in.jsonl", rows), tmp_path / "in.json"
    array.write_text(json.dumps(rows))
    with pytest.raises(datasets.exceptions.DatasetGenerationError):
        loaded(file)
    assert [each.partition(" unlike")[0] for each in late_warnings(file)] == ["Row 14 has a `messages.tool_calls`"]
    assert len(loaded(array)) == 14 and not late_warnings(array)
    assert not late_warnings(playground.fix(file, tmp_path / "out.jsonl", model="pocket").output)


@pytest.mark.parametrize("early", VALUES, ids=json.dumps)
def test_each_failure_is_warned_of_and_no_value_that_loads_unchanged(tmp_path, monkeypatch, early):
    monkeypatch.setattr(shapes, "LEARNED_BYTES", 10)
    for number, late in enumerate(VALUES):
        file = jsonl(tmp_path / f"{number}.jsonl", [pair() | {"note": early}, pair("Why?") | {"note": late}])
        try:
            rows = datasets.load_dataset("json", data_files=str(file), chunksize=10, cache_dir=str(tmp_path / "cache"))
        except datasets.exceptions.DatasetGenerationError:
            assert late_warnings(file), late
        else:
            assert not late_warnings(file) or rows["train"][1]["note"] != late, late
