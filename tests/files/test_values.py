from datetime import date

import pytest

from persona_test.core.errors import InputError
from persona_test.files.problems import Problems
from persona_test.files.tables import read_table
from persona_test.files.values import parse_date, parse_dates, parse_flag, parse_list, parse_number, parse_numbers
from persona_test.files.writing import write_csv


def column(tmp_path, parse, cells, **options):
    write_csv(tmp_path / "t.csv", ["n", "x"], enumerate(cells))
    with Problems() as problems:
        return parse(read_table(tmp_path / "t.csv").rows, "x", problems, **options)


@pytest.mark.parametrize(
    ("number", "texts"),
    [
        (12.5, ["12.5", "12,5", " 12.50 ", "1.25E+01", "1,25e1", "１２.５", "+12.5"]),
        (1234.5, ["1,234.5", "1.234,5", "1 234,5", "1\xa0234.5", "1'234.5"]),
        (-3, ["-3", "\u22123", "(3)", "3-", "-3.0"]),
        (0.125, ["0,125", ".125", "12.5%", "12,5 %"]),
        (1234567, ["1,234,567", "1.234.567"]),
        (1.234, ["1.234"]),
    ],
)
def test_numbers(number, texts):
    assert [parse_number(text) for text in texts] == [number] * len(texts)


@pytest.mark.parametrize("text", ["", "NaN", "inf", "1e999", "about 3", "1_000", "1,23,4", "1 2", "--1", "#DIV/0!"])
def test_what_is_no_number_is_refused(text):
    with pytest.raises(InputError, match="not a number"):
        parse_number(text)


def test_a_column_settles_its_decimal_mark(tmp_path):
    assert column(tmp_path, parse_numbers, ["1,234", "0,5", "1.234", ""]) == [1.234, 0.5, 1234, None]
    assert column(tmp_path, parse_numbers, ["1,234", "0.5", "n/a"], missing=["N/A"]) == [1234, 0.5, None]
    with pytest.raises(InputError, match=r"row 2, x: '1,234' could be 1234 or 1\.234"):
        column(tmp_path, parse_numbers, ["1,234", "7"])


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-14", "2024/3/14", "20240314", "2024年3月14日", "14/03/2024", "3/14/24", "14.3.2024", "14-Mar-24"),
        *("March 14, 2024", "14th of March 2024", "Thu, 14 Mar 2024", "Mar. 14 2024", "45365", "45365.75"),
        *("2024-03-14T23:30:00-05:00", "2024-03-14 00:00:00.000Z", "3/14/2024 1:05 PM"),
    ],
)
def test_dates(text):
    assert parse_date(text) == date(2024, 3, 14)


@pytest.mark.parametrize("text", ["2024", "March 2024", "2023-02-29", "13/13/2024", "soon", "1/2/3"])
def test_what_is_no_day_is_refused(text):
    with pytest.raises(InputError, match="is not a da"):
        parse_date(text)


def test_a_column_settles_whether_the_day_is_first(tmp_path):
    assert column(tmp_path, parse_dates, ["01/02/2024", "25/02/2024"])[0] == date(2024, 2, 1)
    assert column(tmp_path, parse_dates, ["01/02/2024", "02/25/2024"])[0] == date(2024, 1, 2)
    assert column(tmp_path, parse_dates, ["01.02.2024", "3/3/2024", ""]) == [date(2024, 2, 1), date(2024, 3, 3), None]


@pytest.mark.parametrize("others", [[], ["25/02/2024", "02/25/2024"]])
def test_an_unsettled_order_is_listed_for_every_row(tmp_path, others):
    with pytest.raises(InputError, match=r"(?s)2 problems.*row 2, x: '01/02/2024' is ambiguous.*row 3"):
        column(tmp_path, parse_dates, ["01/02/2024", "03/04/2024", *others])


@pytest.mark.parametrize(
    "text",
    [
        '["No, never", "it\'s 1.50"]',
        "['No, never', 'it\\'s 1.50']",
        '["No, never", it\'s 1.50]',
        "No, never | it's 1.50",
        "No, never; it's 1.50;",
        "No, never\nit's 1.50",
    ],
)
def test_lists(text):
    assert parse_list(text) == ["No, never", "it's 1.50"]


def test_bracketed_text_is_not_a_list():
    assert parse_list("[laughs] | [sighs]") == ["[laughs]", "[sighs]"]
    assert parse_list("[1.50, None]") == ["1.50", "None"]


def test_flags():
    assert [parse_flag(text) for text in ("TRUE", "Yes.", "0", "no")] == [True, True, False, False]
    with pytest.raises(InputError, match="neither yes nor no"):
        parse_flag("maybe")
