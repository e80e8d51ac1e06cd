"""Tables as people really save them: the clean table's values, or a message with the place."""

import random

import pytest

from refmlp import TableError
from refmlp.runtime import NumberStyle, parse_number
from refmlp.tables.examples import Selection, read_examples
from refmlp.tables.reader import open_table
from refmlp.tables.writer import csv_line

CLEAN = "size,weight,price\n1.5,4.625,10\n2.25,-0.5,2000\n3,1e-3,30\n"
VALUES = [[1.5, 4.625, 10], [2.25, -0.5, 2000], [3, 0.001, 30]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "t.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.fixture
def read(saved):
    def numbers(text, expected=(), **options):
        with open_table(saved(text), expected, **options) as table:
            columns = table.find(expected if len(expected) == 3 else table.names)
            return [[table.value(row, k) for k in columns] for row in table.rows]

    return numbers


@pytest.fixture
def examples(saved):
    def load(cells, name="c", **selection):
        text = f"{name},y\n" + "".join(f'"{cell}",1\n' for cell in cells)
        with open_table(saved(text)) as table:
            return read_examples(table, Selection("y", **selection), False)

    return load


SPELLINGS = {
    "semicolons and decimal commas": EUROPEAN,
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "quoted with spaces": '"' + CLEAN.strip().replace(",", '" , "').replace("\n", '" \n"') + '"',
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n \n"),
    "title": "Price\nExported 2024, by hand\n\n" + CLEAN,
    "padded title": "Prices,,\nYear,2024,\n,,\n" + CLEAN,
    "title with a comma": "Prices, in euros\n" + EUROPEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "spaces": CLEAN.replace(",", " ,\u00a0 "),
    "capitals": CLEAN.upper(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "typographic minus": CLEAN.replace("-0", "\u22120"),
    "thousands": CLEAN.replace("2000", '"2,000.0"'),
    "european thousands": EUROPEAN.replace("2000", "2.000,0"),
}


@pytest.mark.parametrize("expected", [(), ("price",), ("size", "weight", "price")])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_values(read, spelling, expected):
    assert read(SPELLINGS[spelling], expected) == VALUES


def test_one_column(read):
    assert read("Readings\n\nx\n1,5\n2,25\n", ["x"]) == [[1.5], [2.25]]
    assert read("x\n1,5\n2,25\n") == [[1.5], [2.25]]


def test_numbers_can_be_column_names(read):
    assert read("0,1,y\n4,5,6\n", ["y"]) == [[4, 5, 6]]


def test_another_encoding_must_be_named(read):
    text = CLEAN.replace("size", "größe")
    for encoding in ("cp1252", "utf-16"):
        assert read(text.encode(encoding), encoding=encoding) == VALUES
        with pytest.raises(TableError, match=r"row 1: not utf-8 text.*--encoding"):
            read(text.encode(encoding))
    for encoding in ("klingon", "hex", "rot13"):
        with pytest.raises(ValueError, match="not a known text encoding"):
            read(text, encoding=encoding)


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ('a,b\n"1,234",1\n', 1234, 1.234),
        ("a;b\n1,234;1\n", 1234, 1.234),
        ("a;b\n1.234;1\n", 1.234, 1234),
    ],
)
def test_an_ambiguous_number_needs_the_mark_stated(read, text, point, comma):
    with pytest.raises(TableError, match=r"row 2, column 'a': '1.234' is ambiguous.*--decimal"):
        read(text)
    assert read(text, decimal="point") == [[point, 1]]
    assert read(text, decimal="comma") == [[comma, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("1,2\n3,4\n", "row 1: numbers where the header should be"),
        ("a,b,a\n1,2,3\n", "the name 'a' is repeated, in columns 1 and 3"),
        ("a,b\n1,2\n\n3\n", "row 4, column 'b': the row ends after 1 of 2 cells"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "row 4, column 'b': the row goes on past"),
        ("a,b\n1,\n", "row 2, column 'b': the value is missing.*--drop-incomplete"),
        ("a,b\n1,2\nNA,2\n", "row 3, column 'a': the value is missing"),
        ("a,b\n1,2\n1e999,2\n", "row 3, column 'a': .*finite"),
        ("a,b\n1,2\n1_0,2\n", "row 3, column 'a': '1_0' is not a number"),
        ("a,b\n1,2\ninf,2\n", "row 3, column 'a': 'inf' is not a number"),
        ("a;b\n1,5;2,5\n1.234;1\n", "row 3, column 'a': '1.234' is ambiguous"),
        ("a;b\n1,5;2,5\n1.5;1\n", "row 3, column 'a': .*decimal mark"),
        ('a,b\n1,2\n1,"2\n3,4\n5,6\n', "row 3: .*unclosed quote"),
        ('a,b\n1,2\n1,"x\n3,4\n5,"y\n', "row 3: .*unclosed quote"),
        ('a,b\n1,2\n1,"2', "row 3: .*unclosed quote"),
        (b"a,b\n" + b"1,2\n" * 5000 + b"\xff,2\n", "row 5002: not utf-8"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_problems_name_their_place(read, text, message):
    with pytest.raises(TableError, match=message) as caught:
        read(text)
    assert "t.csv" in str(caught.value)


def test_data_above_the_header_is_not_taken_for_a_title(read):
    with pytest.raises(TableError, match="row 1: data above the header"):
        read("1,2\na,b\n3,4\n", ["a"])


def test_floats_round_trip():
    rng = random.Random(1)
    for _ in range(2000):
        x = rng.uniform(-1, 1) * 10.0 ** rng.randint(-320, 300)
        text = csv_line([x]).strip()
        assert parse_number(text, NumberStyle(".")) == x
        assert parse_number(text.replace(".", ","), NumberStyle(",")) == x


def test_text_that_a_spreadsheet_would_run_stays_text():
    cells = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "-2.5", "a;=1", 'say "hi"', -1.0]
    assert csv_line(cells) == '\'=1+1,\'@SUM(A1),\'-2+3,\'+cmd,-2.5,"a;=1","say ""hi""",-1.0\n'


def test_text_is_one_hot_in_code_point_order(examples):
    found = examples(["red", "blue", "red", "None"])
    assert found.inputs[0].categories == ("None", "blue", "red")
    assert found.inputs[0].inputs() == [[0, 0, 0, 1], [0, 1, 0, 0], [1, 0, 1, 0]]


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("c", [1, 2, "3o", 4], "row 4, column 'c': '3o' is not a number.*correct it"),
        ("c", [1, 2, *"??????"], "row 4, column 'c': '.' is not a number"),
        ("c", [f"user{k}" for k in range(300)], "IDs or free text.*--ignore"),
        ("customer_id", range(20), "looks like an ID.*--ignore"),
        ("", range(20), "looks like an ID"),
        *[
            ("c", [date] * 4, "date.*--ignore")
            for date in ("2024-01-31", "31.01.2024", "1/31/24", "31 Jan 2024", "Jan-24", "20240131")
        ],
        *[("c", [cell] * 4, "remove the signs") for cell in ("$5", "5%", "5 kg", "5,50 €")],
        ("c", ["Red", "blue", "red", "blue"], "row 4, .*only in letter case"),
    ],
)
def test_what_is_neither_number_nor_category_is_refused(examples, name, cells, message):
    with pytest.raises(TableError, match=message):
        examples(cells, name)


@pytest.mark.parametrize(
    "cells", [["18-25", "26-35"], ["1st", "2nd"], ["May", "June"], ["A1", "B2"]]
)
def test_categories_may_hold_digits(examples, cells):
    assert examples(cells * 2).inputs[0].categories == tuple(sorted(cells))


def test_the_user_can_insist_on_categories(examples):
    assert examples([1, 2, "3+"], categorical="C").inputs[0].categories == ("1", "2", "3+")


def test_incomplete_rows_are_counted(examples):
    found = examples([1, "", "N/A", 4], drop_incomplete=True)
    assert (found.dropped, list(found.inputs[0].values)) == (2, [1, 4])
