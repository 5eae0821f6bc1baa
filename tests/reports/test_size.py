import base64
import json
import re
import zlib

from persona_test.reports import write_report
from persona_test.reports._packing import ListedCase, pack_cases
from persona_test.runs import read_case
from tests.support.sample_record import case, check, large_record, summary, write_record


def embedded(page, name):
    return re.search(rf'id="{name}"[^>]*>(.*?)</script>', page)[1]


def unpacked(data):
    return json.loads(zlib.decompress(base64.b64decode(data)))


def pack(cases, room):
    labels = {each["check"]: each["dimension"] for each in cases}
    listed = [ListedCase(each["check"], read_case(each, "", transcript=True), each["outcome"], "") for each in cases]
    return pack_cases(listed, lambda positions: [listed[at].case for at in sorted(positions)], labels, room=room)


def reply_of(packed, row):
    (_, lines, _), *_ = packed["details"][str(row)]["chats"]
    return packed["texts"][lines[-1][2]]


def test_a_large_record_gives_a_small_page_that_says_what_it_left_out(tmp_path):
    path = write_report(large_record(tmp_path, 8_000))
    page = path.read_text(encoding="utf-8")
    packed = unpacked(embedded(page, "case-data"))
    assert path.stat().st_size < 5_000_000
    assert len(packed["rows"]) == 8_000
    assert f"{len(packed['details']):,} of 8,000 cases have their prompts" in page
    errors_and_drops = [str(n) for n, row in enumerate(packed["rows"]) if row[4] == 3 or (row[6] or 0) > (row[5] or 0)]
    assert len(errors_and_drops) > 100 and set(errors_and_drops) <= set(packed["details"])


def test_a_small_record_is_whole(tmp_path):
    cases = [case(id=str(number), reply=f"Reply {number}") for number in range(30)]
    page = write_report(write_record(tmp_path, summary(check(cases=cases)), cases)).read_text(encoding="utf-8")
    packed = unpacked(embedded(page, "case-data"))
    assert [reply_of(packed, n) for n in range(30)] == [f"Reply {row[2]}" for row in packed["rows"]]
    assert 'id="left-out"' not in page


def test_every_check_keeps_its_misses_before_any_keeps_a_pass():
    cases = [case("a", f"a{number}", reply=f"a{number}" * 100) for number in range(300)]
    cases += [case(name, f"{name}!{n}", outcome="fail", reply=f"{name}!{n}" * 100) for name in "ab" for n in range(200)]
    result = pack(cases, 30_000)
    packed = unpacked(result.data)
    kept = [packed["rows"][int(row)] for row in packed["details"]]
    assert 0 < result.detailed < result.total == 700
    assert {row[4] for row in kept} == {1} and {row[0] for row in kept} == {0, 1}
    assert all(reply_of(packed, n) == packed["rows"][int(n)][2] * 100 for n in packed["details"])


def test_one_huge_case_pushes_out_no_other():
    huge = case(id="huge", outcome="error", notes={"log": "x" * 200_000}, reply="Lost with it.")
    result = pack([huge, case(id="long", reply="y" * 90_000), case(id="short")], 100_000)
    packed = unpacked(result.data)
    assert "70,000 characters left out" in reply_of(packed, 1)
    assert (reply_of(packed, 2), result.detailed) == ("Because.", 2)


def test_a_chart_past_the_limit_keeps_only_its_title(tmp_path):
    exhibits = [
        {"kind": "table", "title": "T", "remark": "", "data": {"columns": ["x" * size], "rows": []}}
        for size in (5_000_000, 1)
    ]
    page = write_report(write_record(tmp_path, summary(check(exhibits=exhibits)))).read_text(encoding="utf-8")
    assert [each["data"] is None for each in json.loads(embedded(page, "chart-data"))["charts"]] == [True, False]
