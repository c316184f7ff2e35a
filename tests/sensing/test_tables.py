import tracemalloc
import zipfile

import numpy as np
import pytest

from envs_jax._config.errors import InputError
from envs_jax._io.tables import as_table, parse_table
from envs_jax.sensing import read_wafers, synthetic_wafers
from envs_jax.sensing.cases import cases_of
from envs_jax.sensing.prices import as_losses, as_prices

CASES = """\
id,Heart rate,cough,ill
1,60.5,dry,no
2,?,wet,yes
3,80,dry,yes
4,71,,no
5,90,wet,yes
6,65,dry,no
7,66,dry,
"""


@pytest.fixture
def file(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text, "utf-8-sig", newline="\r\n")
        return tmp_path / name

    return write


def cases(text, label="ill", tests=("heart_rate", "Cough"), threshold=None):
    return cases_of(parse_table(text, "t"), label, tests, threshold)


@pytest.mark.parametrize(
    "text",
    [
        CASES,
        CASES.replace(",", ";").replace(".", ","),
        CASES.replace(",", "\t"),
        CASES.replace(",", " , ").replace("\n", ",,\n,,,\n"),
        "sep=,\nWard 3,,,\nExported on 1 May, at noon\n\n" + CASES,
        CASES.replace("4,71,,no", '4,"71",NA,NO').replace("1,60.5,dry", "1,60.5,Dry"),
        CASES.replace("60.5,dry", "\uff16\uff10.5,\uff44ry").replace("90,wet", "90,wet."),
        CASES.replace("dry", "dré").replace("é", "e\u0301", 1),
        CASES.replace("4,71", CASES.splitlines()[0] + "\n4,71"),
    ],
)
def test_a_table_as_people_save_it(text):
    found = cases(text)
    np.testing.assert_array_equal(found.tests[0].values, [60.5, np.nan, 80, 71, 90, 65])
    np.testing.assert_array_equal(found.tests[1].values, [0, 1, 0, np.nan, 1, 0])
    assert found.labels.tolist() == [0, 1, 1, 0, 1, 0]
    assert found[2:] == (["no", "yes"], ["id"], 1, True)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("41.5% 7% -", [41.5, 7, np.nan]),
        ("10,18 1,400 7", [10.18, 1.4, 7]),
        ("1,400.5 1,400 $700", [1400.5, 1400, 700]),
        ("1.400,5 1.400 700", [1400.5, 1400, 700]),
        ("1.400 2.125 1e3", [1.4, 2.125, 1000]),
        ("\u22122 0 2", [-2, 0, 2]),
        ("+ - ++", [0, 2, 1]),
        ("1,400 700 5", "line 2: In '1,400', is that a decimal mark"),
    ],
)
def test_a_column_shows_how_to_read_its_cells(cells, values):
    text = "x,y\n" + "".join(f'"{x}",{y}\n' for y in "ab" for x in cells.split())
    if isinstance(values, str):
        with pytest.raises(InputError, match=values):
            cases(text, "y", ["x"])
    else:
        np.testing.assert_array_equal(cases(text, "y", ["x"]).tests[0].values[:3], values)


def headerless(*columns):
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


IDS, A, B, ILL = range(500, 530), [7, 8, 9] * 10, [1, 2, 3, 4, 5] * 6, [0, 1] * 15
SHUFFLED = [x * 7 % 30 for x in IDS]


@pytest.mark.parametrize(
    ("columns", "label", "unused"),
    [((A, B, ILL), 3, []), ((A, ILL, B), 2, []), ((A, B, ILL, IDS), 3, ["column 4"])],
)
def test_a_table_without_a_header_follows_the_costs(columns, label, unused):
    found = cases(headerless(*columns), label, ["a", "b"])
    assert [x.values.tolist() for x in found.tests] == [A, B]
    assert (found.labels.tolist(), found.unused) == (ILL, unused)


@pytest.mark.parametrize(
    ("columns", "label", "cause"),
    [
        ((IDS, A, B, ILL), 4, "3 columns beside the label for 2 tests"),
        ((ILL, A, B, A), 1, "3 columns beside the label for 2 tests"),
        ((IDS, A, ILL), 3, "column 1 looks like an ID"),
        ((SHUFFLED, A, ILL, B), 3, "column 1 looks like an ID"),
    ],
)
def test_unnamed_columns_are_not_guessed(columns, label, cause):
    with pytest.raises(InputError, match=f"{cause}.* Which column is which.* names a, b"):
        cases(headerless(*columns), label, ["a", "b"])


def with_notes(notes, rows=9, separator=","):
    """`notes` are by line."""
    lines = [f"{i},{i % 2},{notes.get(i, 'all well')}" for i in range(2, rows + 2)]
    return "\n".join(["a,b,note", *lines]).replace(",", separator)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("notes", "rows", "message"),
    [
        ({4: '"better'}, 9, "line 4: A quote opens here and is never closed"),
        ({2: '"better'}, 9, "line 2: A quote opens"),
        ({10: '"better'}, 9, "line 10: A quote opens"),
        ({4: '"better'}, 20_000, "line 4: A quote opens"),
        ({4: '"better', 8: '"worse'}, 9, "line 4: A quote opens .* down to line 8"),
        ({4: '"better', 5: '5"'}, 9, "line 4: A quote opens .* down to line 5"),
        ({4: '"better', 7: '"so, so"'}, 9, "line 4: A quote opens .* down to line 7"),
        ({2: '"two\nlines"', 4: '"better'}, 9, "line 5: A quote opens"),
    ],
)
def test_a_stray_quote_swallows_no_rows(notes, rows, message, separator):
    with pytest.raises(InputError, match=message):
        parse_table(with_notes(notes, rows, separator), "t")


@pytest.mark.parametrize(
    ("cell", "read"),
    [
        ('"so, so"', "so, so"),
        ('"said ""ow""" ', 'said "ow"'),
        ('5" long', '5" long'),
        ('"seen twice\n\nred, hot, sore"', "seen twice\n\nred, hot, sore"),
    ],
)
def test_quoted_cells(cell, read):
    text = with_notes({4: cell, 10: cell}).replace("a,b", '"a\n(mm)",b')
    rows = parse_table(text, "t").rows
    assert (len(rows), rows[0][0], rows[3][2], rows[9][2]) == (10, "a\n(mm)", read, read)


def test_a_long_table_is_refused_before_it_is_stored():
    text = "a,b\n" + "".join(f"{i},{i}\n" for i in range(50_000))
    tracemalloc.start()
    with pytest.raises(InputError, match="limit of 5,000 rows"):
        parse_table(text, "t", 5_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * len(text)
    assert len(parse_table("a,b\n1,2" + "\n" * 500, "t", 5).rows) == 2


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (("xl/workbook.xml", ""), r"Excel workbook \(.xlsx"),
        (("mimetype", "application/vnd.oasis.opendocument.spreadsheet"), r"\(.ods"),
        (("table.csv", CASES), "ZIP archive"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", r"Excel workbook \(.xls\)"),
        (b"SQLite format 3\0", "a binary file"),
    ],
)
def test_a_binary_file_is_named(tmp_path, start, kind):
    path = tmp_path / "table.csv"
    if isinstance(start, bytes):
        path.write_bytes(start)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(*start)
    for read in as_table, as_prices, read_wafers:
        with pytest.raises(InputError, match=f"{kind}.* as CSV"):
            read(path)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CASES, {"label": "il"}, "Did you mean 'ill'"),
        (CASES, {"label": "id"}, "too many for classes"),
        (CASES, {"tests": ["caugh"]}, "Did you mean 'cough'"),
        (CASES, {"tests": ["ill"]}, "cannot be a test"),
        (CASES, {"threshold": 1}, "needs numbers"),
        (CASES.replace("yes", "no"), {}, "one class"),
        (CASES.replace("id,", "cough,"), {}, "Two columns"),
        (CASES.replace("id,", "HEARTRATE,"), {}, "'HEARTRATE' .column 1. and 'Heart rate'"),
        (CASES.replace("id,", "Ill,"), {}, "'Ill' .column 1. and 'ill' .column 4"),
        (CASES.replace("3,80,", "3,80,5,"), {}, "line 4: This row has 5 cells"),
        (CASES + "8,50,dry,no\n9,fast,dry,no", {}, "line 10: heart_rate holds numbers"),
        ("1,2,3\n" * 9, {}, "No header names"),
        (
            "Colour,Xray,Class\n" + "red,a,m\nred,b,n\n" * 4,
            {"label": 3},
            "name a test that t lacks",
        ),
        ("1,2,oops,0\n" + headerless(A, B, IDS, ILL), {"label": 4, "tests": "abc"}, "here 'oops'"),
        ("", {}, "holds no table"),
    ],
)
def test_bad_tables(text, options, message):
    with pytest.raises(InputError, match=message):
        cases(text, **options)


def test_costs_in_each_form(file):
    wanted = {"a": (7.27, 5.17, "x"), "b": (10, 10, "")}
    file("X, Y.\n\na:\t\tX.\n", "t.group")
    assert as_prices(file("a:\t7.27,\t5.17\nb:\t\t10.00,\t10.00\n\n", "t.expense")) == wanted
    assert as_prices(file("Group;Test;Cost ($);Discounted\nX;a;7,27;5,17\n;b;$10;\n")) == wanted
    assert as_prices({"a": (7.27, 5.17, "x"), "b": 10}) == wanted
    for name, text in ("t.cost", "b:\t10.00\n"), ("t.csv", "b,10"), ("t.csv", "test,euros\nb,10"):
        assert as_prices(file(text, name)) == {"b": wanted["b"]}
    losses = file("true,yes,No\nno,5,0\nyes,0,100")
    assert as_losses(losses, ["no", "yes"]).tolist() == [[0, 5], [100, 0]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "test,cost\na,-1", "line 2: A cost should be"),
        ("t.csv", "a,1\nA,2", "line 2: Each test needs a name of its own"),
        ("t.csv", "a;1.200", "decimal mark"),
        ("t.csv", "a,free\nb,5", "line 1: The header should be"),
        ("t.csv", "a,1\nb,5,3,g\nc,5,3,g", "line 1: This row has 2 cells"),
        ("t.csv", "test,cost,Cost ($)\na,1,2", "'cost' .column 2. and 'Cost"),
        ("t.csv", 'test,cost,note\na,1,"new\nb,2,old', "line 2: A quote opens"),
        ("t.csv", "a,5,3", "no group"),
        ("t.expense", "a: 5, 3", r"Cannot read .*t\.group"),
    ],
)
def test_bad_costs(file, name, text, message):
    with pytest.raises(InputError, match=message):
        as_prices(file(text, name))


@pytest.mark.parametrize(
    "text",
    [
        "wafer,x0y-1,x1y-1\nA 1,1,0\nA 2,,1",
        "wafer,die_r-1c1,note,die_r-1c0\nunit,-,-,-\nA 1,0,late,1\nA 2,1,,",
        "wafer,x0y-1,x1y-1\nA 1,1.00,0E+00\nA 2,,1",
        "Lot;Wafer;r-1c0;r-1c1\nA;1;PASS;Fail\nA;2;?;p",
        "Y,X,Lot,Wafer ID,Result\n-1,1,A,1,fail\n-1,0,A,1,pass\n-1,1.0,A,2,pass",
    ],
)
def test_wafers_in_each_form(file, text):
    names, position, results = read_wafers(file(text))
    assert (names, position.tolist()) == (["A 1", "A 2"], [[0, -1], [1, -1]])
    assert results.tolist() == [[1, 0], [-1, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wafer,x,y,pass\n1,0,0,1\n1,0,0,0", "line 3: This die"),
        ("wafer,x,y,pass\n1,0,0.5,1", "line 2: x and y should be whole"),
        ("wafer,x,y,bin\n1,0,0,1", "No column is called pass"),
        ("wafer,x,y,pass\n1,0,0,1\n1,9000,0,1", "span under"),
        ("wafer,a,b\n1,0,2", "line 2: A result should be"),
        ("wafer,x0y0,x1y0,X1 Y0\nA,0,1,1", "'x1y0' .column 3. and 'X1 Y0' .column 4"),
        ("wafer,x2y1,x1y0,r1c2\nA,0,1,1", "'x2y1' .column 2. and 'r1c2'"),
        ("wafer,die 1,die 2,Die1\nA,0,1,1", "'die 1' .column 2. and 'Die1'"),
        ("wafer,x,y,pass,PASS\n1,0,0,1,0", "'pass' .column 4. and 'PASS'"),
        (",wafer,a,b\n0,A,1,0\n1,B,1,0\n2,C,1,0", "not '2' as in column 1"),
    ],
)
def test_bad_wafers(file, text, message):
    with pytest.raises(InputError, match=message):
        read_wafers(file(text))


def test_a_cost_is_given_once(file):
    with pytest.raises(InputError, match="Two tests are called 'x ray'"):
        as_prices({"x-ray": 1, "X ray": 2})
    with pytest.raises(InputError, match=r"'no' .column 2. and 'No' .column 4"):
        as_losses(file("true,no,yes,No\nno,0,5,0\nyes,9,0,7"), ["no", "yes"])
    file("a: X.\nA: Y.", "t.group")
    with pytest.raises(InputError, match="line 2: A is in another group"):
        as_prices(file("a: 5, 3", "t.expense"))


ROUND = ",1,0,\n1,1,0,1\n0,1,1,1\n,1,1,\n,1,0,\n"
SQUARE = "1,0,1,1\n" * 5


@pytest.mark.parametrize(
    "text",
    [
        "\n".join([SQUARE] * 2),
        ROUND * 6,
        "a,b,c,d\n" + ROUND * 6,
        ("a,b,c,d\n" + SQUARE) * 6,
        "".join(f"Wafer {i},,,\n{SQUARE}" for i in range(6)),
        "".join(f"W{i},{row}\n" for i in range(6) for row in SQUARE.split()),
    ],
)
def test_stacked_grids_are_not_taken_for_wafers(file, text):
    with pytest.raises(InputError, match="stacked as grids of 5 rows"):
        read_wafers(file(text))


@pytest.mark.parametrize("named", [True, False])
def test_lots_are_not_taken_for_grids(file, named):
    lots = [f"L{i}," * named + "1,0,1,1\n" for i in range(4)]
    text = "batch," * named + "a,b,c,d\n" + ("" if named else "\n").join(25 * x for x in lots)
    assert read_wafers(file(text)).results.shape == (100, 4)


@pytest.mark.parametrize("result", ["37", "high"])
def test_a_note_of_two_lines_may_be_full_of_commas(result):
    rows = f"{result},yes,x\n{result},no,x\n" * 5
    note = f'{result},no,"cough, fever\nrash, itch, pain"\n'
    assert len(parse_table(f"t,ill,note\n{rows}{note}{rows}", "notes").rows) == 22


@pytest.mark.parametrize("ending", ["\n", "\n\n"])
def test_rows_without_names_or_positions_are_wafers(file, ending):
    results = synthetic_wafers(60, radius=2).results
    results[np.random.default_rng(0).random(results.shape) < 0.3] = -1
    text = headerless(*np.array(["0", "1", "."])[results.T]).replace("\n", ending)
    np.testing.assert_array_equal(read_wafers(file(text)).results, results)
