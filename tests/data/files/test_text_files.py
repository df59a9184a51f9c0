import csv
import gzip
import io
import random

import pytest

from gramfit import GramfitError
from gramfit.data.columns import Request
from gramfit.data.opening import open_table

BASE = {"x": [1.5, 2.0, 3.0], "y": [3, 2, 6]}
CLEAN = "x,y\n1.5,3\n2,2\n3,6\n"

SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal comma": "x;y\n1,5;3\n2;2\n3;6\n",
    "quoted decimal comma": 'x,y\n"1,5",3\n2,2\n3,6\n',
    "aligned": "  x     y\n 1.5 \t 3 \n   2   2\n\n   3   6\n",
    "savetxt": "# " + CLEAN,
    "savetxt with spaces": "# " + CLEAN.replace(",", " "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "titles": "Sales of x, by y\n\nsep=,\n" + CLEAN,
    "padded titles": "x,y,,,\n,,,,\nx,y,a,b,c\n1.5,3,0,0,0\n2,2,0,0,0\n3,6,0,0,0\n",
    "blank rows": '\nx,y\n\n1.5,3\n,\n2,2\n  \n"",""\n3,6\n\n\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the body": "x,y\n1.5,3,\n2,2,\n3,6,\n",
    "trailing separator in the header": CLEAN.replace("y", "y,"),
    "quoted": '"x","y"\n"1.5","3"\n"2","2"\n"3","6"\n',
    "spaces": ' X , Y\n1.5 , "3"\n 2, 2 \n3, 6\n',
    "R's row names": '"x" "y"\n"a b" 1.5 3\n"c" 2 2\n"d" 3 6\n',
    "inch marks": 'x,note,y\n1.5,5" pipe,3\n2,"a,\nb",2\n3,6" pipe,6\n',
    "looks like zlib": "note,x,y\nx^2,1.5,3\nb,2,2\nc,3,6\n",
}


@pytest.mark.parametrize("habit", SAVED_AS)
def test_a_file_as_saved_equals_the_clean_file(habit, save, read):
    assert read(save(SAVED_AS[habit])) == BASE


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["Zürich", "é", "€", "São Paulo", "naïve – “so”", "m²", "Åre"])
def test_accents_survive(encoding, word, save, read):
    path = save(f"x,{word}\n1,{word}\n2,b\n".encode(encoding))
    assert read(path, [word]) == {word: [word, "b"]}


def test_other_encodings_are_named(save, read):
    path = save("x,y\n1,Łódź\n".encode("cp1250"))
    assert read(path, encoding="cp1250")["y"] == ["Łódź"]
    with pytest.raises(GramfitError, match="encoding"):
        read(path, encoding="utf-8")


@pytest.mark.parametrize(
    "content", [',x\n"a",1\n"b",2\n', 'x\n"a",1\n"b",2\n', "Unnamed: 0,x\n0,1\n1,2\n"]
)
def test_an_unnamed_first_column_is_an_index(content, save):
    table = open_table(save(content), Request(["x"], everything=True))
    assert [name for name in table.schema if name not in table.index] == ["x"]
    assert len(table.index) == 1
    assert table.select(["x"]).index == ()


def test_unquoted_decimal_commas_are_not_row_names(save, read):
    with pytest.raises(GramfitError, match="3 fields in line 2"):
        read(save("x,y\n1,3,5\n2,2,25\n3,6,5\n"))


def test_a_single_column_keeps_its_commas_and_its_gaps(save, read):
    assert read(save("x\n1,5\n\n2,5\n\n"), ["x"]) == {"x": [1.5, None, 2.5]}
    assert read(save("x\nNew York\nSan Jose\n"), ["x"]) == {"x": ["New York", "San Jose"]}


def test_names_are_matched_exactly_first(save, read):
    assert read(save("X,x,y\n1,2,3\n")) == {"x": [2], "y": [3]}
    with pytest.raises(GramfitError, match="More than one column"):
        read(save("Ab,aB,y\n1,2,3\n"), ["ab"])
    with pytest.raises(GramfitError, match="Did you mean 'price'"):
        read(save("Report\nprice;area\n1;2\n"), ["prize", "area"])


def test_names_are_never_patterns(save, read):
    assert read(save("^a$,*,a\n5%,b,1\n"), ["^a$", "*"]) == {"^a$": [0.05], "*": ["b"]}


def test_a_repeated_name_matters_only_if_it_is_used(save, read):
    path = save("x,a,a,y\n1,2,3,4\n")
    assert read(path) == {"x": [1], "y": [4]}
    with pytest.raises(GramfitError, match="More than one column"):
        read(path, everything=True)


def test_no_header_shows_the_first_row_and_the_option(save, read):
    path = save("1.5,3\n2,2\n3,6\n")
    with pytest.raises(GramfitError, match=r"first row is 1.5, 3.*--names"):
        read(path)
    assert read(path, names="x,y") == BASE


@pytest.mark.parametrize("habit", ["clean", "decimal comma", "aligned", "blank rows"])
@pytest.mark.parametrize("title", ["", "Report\n\n"])
def test_batches_have_their_height_without_columns(title, habit, save):
    table = open_table(save(title + SAVED_AS[habit]), Request([]))
    assert [batch.frame.shape for batch in table.batches()] == [(3, 0)]


def test_a_header_alone_gives_one_empty_batch(save, read):
    assert read(save("x,y\n")) == {"x": [], "y": []}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", "2 fields in line 4"),
        ("x,y,z\n1,2,3,4\n5,6\n7,8,9\n1,2,3\n", "4 fields in line 2"),
        ("x,y,\n1,2,\n3,4,\n" + "5,6,\n" * 400 + "7,8,9\n", "line 404"),
        ('x,y\n1,a\n2,"b\n3,c\n', "quote in line 3"),
        ('x,y\n1,"a"\n2,"b\n3,"c"\n', "quote in line 3"),
        ('g,x,y\na,1,2\n",2,3\nb,3,4\n",4,6\n', 'lone " in line 3 .* line 5'),
        ('x,y,g\n1,2,a\n2,3,"\n3,4,"\n', 'lone " in line 3 .* line 4'),
        ("<table>\n<tr><td>x</td><td>y</td></tr>\n</table>", "web page"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip"),
        (b"x,y\n1,2\n\0\0\0\0", "as text"),
        (b"PAR1\x15\x04 and no more", "Parquet"),
        (b"PK\x03\x04 and no more", "workbook"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(content, message, save, read):
    with pytest.raises(GramfitError, match=message):
        read(save(content))


def test_a_level_named_total_is_no_total(save, read):
    assert read(save("x,y\nTotal,1\nPart,2\nTotal,3\n"))["y"] == [1, 2, 3]


def test_a_fault_in_an_unselected_column_is_harmless(save):
    table = open_table(save("x,y\n1,2\n2,oops\n3,4\n"), Request(["x"], everything=True))
    assert table.select(["x"]).reduce(lambda batch: batch.frame["x"].sum(), max) == 6


def test_verbatim_cells_line_up_with_the_values(save):
    table = open_table(save('Title\nid;x;note\n007;1,50;NA\n\n8;?;"NA"\n9;2; a\n'), Request(["x"]))
    [(batch, cells)] = table.verbatim()
    assert batch.frame["x"].to_list() == [1.5, None, 2]
    assert cells.columns == ["id", "x", "note"]
    assert cells.rows() == [("007", "1,50", "NA"), ("8", "?", "NA"), ("9", "2", " a")]
    assert (table.separator, table.decimal) == (";", ",")


@pytest.mark.parametrize("seed", range(6))
def test_what_the_csv_module_writes_comes_back(seed, save, read, small_blocks):
    rng = random.Random(seed)
    words = ["a" + "".join(rng.choices('b,;"\n é|', k=rng.randrange(9))) + "z" for _ in range(600)]
    numbers = [rng.gauss(0, 1) * 10 ** rng.randrange(-20, 20) for _ in words]
    out = io.StringIO()
    writer = csv.writer(out, delimiter=",;\t"[seed % 3], quoting=seed % 2)
    writer.writerows([("x", "y"), *zip(words, numbers, strict=True)])
    assert read(save(out.getvalue())) == {"x": words, "y": numbers}


def test_arbitrary_text_raises_only_our_errors(save, read):
    rng = random.Random(0)
    parts = [
        *',,,,;\t\n\n\n\r" -.%$',
        "1",
        "23",
        "007",
        "NA",
        "x",
        "é",
        "1/2/2024",
        "1,234",
        "true",
    ]
    outcomes = set()
    for _ in range(300):
        header = rng.choice(["x,y\n", "x y\n", "x;y\n", "x\n", ""])
        path = save(header + "".join(rng.choices(parts, k=rng.randrange(14))))
        try:
            outcomes.add(type(read(path, rng.choice([["x"], ["x", "y"]]), everything=True)))
        except GramfitError:
            outcomes.add(GramfitError)
    assert outcomes == {dict, GramfitError}
