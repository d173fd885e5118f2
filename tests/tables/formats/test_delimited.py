"""Quotes, decimal marks and chunks: no row or digit may be lost."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mlcli.tables.formats import body

ROWS = " / ".join(f"{at}.5,{'pq'[at % 2]}" for at in range(8))


def test_single_quotes(read, cells):
    assert cells(read("'0.5','a, b' / '6.5','c' / '2.5','c' / '1.5','a, b'")) == {
        "1": [0.5, 6.5, 2.5, 1.5],
        "2": ["a, b", "c", "c", "a, b"],
    }
    assert read("x,c / 1.5,'90s / 2.5,it's / 3.5,'90s").schema.labels == ("'90s", "it's")


def test_a_header_with_a_quoted_comma_after_a_blank_name(read):
    assert len(read(',"a,",b,class / 0,1.5,2,p / 1,2.5,3,q / 2,3.5,1,p').rows) == 3


def test_stray_quotes_between_tabs_are_part_of_the_cells(read, cells):
    table = read('x\tsize\tc / 1.5\t"big\tp / 2.5\tsmall"\tq / 3.5\t"big\tp / 4.5\tbig\tq / 5.5\tbig\tq')
    assert cells(table)["size"] == ['"big', 'small"', '"big', "big", "big"]


def test_stray_quotes_between_commas_are_refused(refusal):
    assert "line 10: a quote opens" in refusal(f'x,c / {ROWS} / 1,"p / 2,q" / {ROWS}')


def test_a_cell_may_span_lines(read, cells):
    messages = [f"Hello, friend number {at} / see you, soon" for at in range(6)]
    table = read("label,text / " + " / ".join(f'{"pq"[at % 2]},"{text}"' for at, text in enumerate(messages)))
    assert cells(table)["text"] == [text.replace(" / ", "\n") for text in messages]


def test_every_skipped_line_is_counted(read):
    table = read(f"x,c / {ROWS} / # checked / x,c / {ROWS} / the end")
    assert (len(table.rows), table.notes[0]["text"][:15]) == (16, "Skipped 3 lines")


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_decimal_comma_holds_for_the_whole_file(read, decimal):
    table = read('w,pay,c / "0,5",1.234,p / "1,5",987,q', decimal=decimal)
    assert table.values.tolist() == [[0.5, 1234], [1.5, 987]]


def test_a_list_in_one_column_does_not_multiply_another(read, refusal):
    content = 'rooms,gpa,c / "1,2",3.831,p / "2,3",2.104,q'
    assert '"3.831" could have a decimal point' in refusal(content)
    assert read(content, decimal=".").values[:, 1].tolist() == [3.831, 2.104]


@pytest.mark.parametrize(("pay", "is_reported"), [("1.234", True), ("234", False)])
def test_a_decimal_comma_is_reported_if_it_changes_what_a_point_means(read, pay, is_reported):
    decisions = read(f"w;pay;c / 0,5;{pay};p / 1,5;987;q").decisions
    assert any(each.changes_learning and '"pay"' in each.reason for each in decisions) == is_reported


def test_doubtful_thousands_are_found_after_the_first_rows(read, refusal):
    content = "pay;c / " + " / ".join(f"4.{at:03};{'pq'[at % 2]}" for at in range(210))
    assert read(content).values[:2, 0].tolist() == [4, 4.001]
    assert "--decimal" in refusal(f"{content} / 987;p")
    assert read(f"{content} / 987;p / 0.5;q").values[-2:, 0].tolist() == [987, 0.5]


def test_every_digit_counts(read):
    texts = ["0.000000000000000000123", "0.30000000000000004", "123456789.12345679"]
    table = read("x,c / " + " / ".join(f"{text},{label}" for text, label in zip(texts, "pqp")))
    assert table.values[:, 0].tolist() == list(map(float, texts))


def test_a_name_may_be_the_same_as_a_class(read, cells, refusal):
    assert "--header or --no-header" in refusal("colour,c" + " / red,c / blue,d" * 6)
    assert cells(read("x,c / 1.5,c / 2.5,d / 3.5,c"))["c"] == ["c", "d", "c"]


def test_a_first_row_that_could_be_a_header_is_asked_about(read, refusal):
    content = "0.5,1.5,2.5,rare / " + " / ".join(f"7.{at},8.{at},9.{at},{'pq'[at % 2]}" for at in range(9))
    assert "--header or --no-header" in refusal(content)
    assert [len(read(content, header=header).rows) for header in (False, True)] == [10, 9]


def test_an_orange_header_gives_types_and_roles(read, cells):
    table = read("kind\tname\tlegs\tmass / d\tstring\td\tc / class\tmeta\t\t / p\tA\t2\t1.5 / q\tB\t?\t2.5")
    assert cells(table) == {"legs": ["2", None], "mass": [1.5, 2.5], "kind": ["p", "q"]}


@pytest.mark.parametrize(
    "late",
    [
        "",
        "\n\n",
        "$3,4,red,1\n",
        "3,4,7,1\n",
        "3,4,07,1\n",
        "3,4,TRUE,1\n",
        '3,4,"a\nb",1\n',
        "3,,,1.0\n",
        "# end\n",
    ],
)
@pytest.mark.parametrize("as_categories", [False, True])
def test_chunks_change_nothing(read, monkeypatch, late, as_categories):
    lines = "".join(f"{at}.25,{at % 7},{('red', 'blue')[at % 2]},{at % 3}\n" for at in range(300))
    content = f"a,b,colour,c\n{lines}{late * 40}{lines}".encode()
    whole = read(content)
    monkeypatch.setattr(body, "_CHUNK_BYTES", 100)
    monkeypatch.setattr(body, "_CHUNK_BYTES_PER_COLUMN", 1)
    monkeypatch.setattr(body, "_CHUNK_BYTES_PER_TEXT", 0)
    monkeypatch.setattr(body, "PREFERS_CATEGORIES", as_categories)
    chunked = read(content)
    assert (chunked.schema, len(chunked.rows)) == (whole.schema, 600 + 40 * ("," in late))
    assert_array_equal(chunked.values, whole.values)
    assert_array_equal(whole.values[-300:, 0], np.arange(300) + 0.25)


@pytest.mark.parametrize(
    ("header", "labels", "encoding"),
    [
        ("CO₂,NO₂,class", "low high", "utf-8"),
        ("temperature_in_degrees_celsius,relative_humidity_in_percent,city", "München Köln", "cp1252"),
        ("temperature_in_degrees_celsius,relative_humidity_in_percent,state", "здоров болен", "cp1251"),
        ("a,b,miasto", "Łódź Gdańsk", "cp1250"),
        ("身高,體重,類別", "健康 糖尿病", "big5"),
        ("키,몸무게,결과", "정상 비만", "cp949"),
        ("größe,b,c", "ja nein", "utf-16"),
    ],
)
def test_a_few_words_among_many_digits_are_decoded(read, header, labels, encoding):
    rows = "".join(f"{at}.5,{at % 9},{labels.split()[at % 2]}\n" for at in range(500))
    schema = read(f"{header}\n{rows}".encode(encoding)).schema
    assert (",".join(schema.columns), set(schema.labels)) == (header, set(labels.split()))
