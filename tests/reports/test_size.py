import json
import re

from persona_test.reports import write_report
from persona_test.reports._packing import pack_cases
from tests.support.sample_record import case, check, large_record, summary, write_record


def embedded(page, name):
    return json.loads(re.search(rf'id="{name}">(.*?)</script>', page)[1])


def reply_of(packed, row):
    return packed["texts"][packed["details"][str(row)][2][0][2]]


def test_38000_cases_fit_in_20_megabytes_and_the_page_says_what_it_left_out(tmp_path):
    path = write_report(large_record(tmp_path, 38_000))
    page = path.read_text(encoding="utf-8")
    packed = embedded(page, "case-data")
    assert path.stat().st_size < 20_000_000
    assert len(packed["rows"]) == 38_000
    assert f"{len(packed['details']):,} of 38,000 cases have their prompts" in page
    errors_and_drops = [str(n) for n, row in enumerate(packed["rows"]) if row[3] == 3 or (row[5] or 0) > (row[4] or 0)]
    assert len(errors_and_drops) > 500 and set(errors_and_drops) <= set(packed["details"])


def test_a_small_record_is_whole(tmp_path):
    cases = [case(id=str(number), reply=f"Reply {number}") for number in range(30)]
    page = write_report(write_record(tmp_path, summary(check(cases=cases)), cases)).read_text(encoding="utf-8")
    packed = embedded(page, "case-data")
    assert [reply_of(packed, n) for n in range(30)] == [f"Reply {row[2]}" for row in packed["rows"]]
    assert 'id="left-out"' not in page


def test_every_check_keeps_its_misses_before_any_keeps_a_pass():
    cases = [case("a", f"a{number}", reply=f"a{number}" * 100) for number in range(300)]
    cases += [case(name, f"{name}!{n}", outcome="fail", reply=f"{name}!{n}" * 100) for name in "ab" for n in range(200)]
    result = pack_cases(cases, [], room=30_000)
    packed = json.loads(result.json)
    kept = [packed["rows"][int(row)] for row in packed["details"]]
    assert len(result.json) <= 30_100 and 0 < result.detailed < result.listed < result.total == 700
    assert {row[3] for row in kept} == {1} and {row[0] for row in kept} == {0, 1}
    assert all(reply_of(packed, n) == packed["rows"][int(n)][2] * 100 for n in packed["details"])


def test_one_huge_case_pushes_out_no_other():
    huge = case(id="huge", outcome="error", notes={"log": "x" * 200_000}, reply="Lost with it.")
    result = pack_cases([huge, case(id="long", reply="y" * 90_000), case(id="short")], [], room=100_000)
    packed = json.loads(result.json)
    assert "70,000 characters left out" in reply_of(packed, 1)
    assert (reply_of(packed, 2), result.detailed) == ("Because.", 2)


def test_an_exhibit_past_the_limit_keeps_only_its_title(tmp_path):
    exhibits = [
        {"kind": "table", "title": "T", "data": {"columns": ["x" * size], "rows": []}} for size in (5_000_000, 1)
    ]
    page = write_report(write_record(tmp_path, summary(check(exhibits=exhibits)))).read_text(encoding="utf-8")
    assert [exhibit["data"] is None for exhibit in embedded(page, "drawings")["exhibits"][0]] == [True, False]
