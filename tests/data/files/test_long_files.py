import gc
import gzip
import io
import sys
import tempfile
import threading
from datetime import date, datetime

import polars as pl
import pytest

from gramfit import GramfitError, lm
from gramfit.data import table as tables
from gramfit.data.columns import Request
from gramfit.data.files import typed
from gramfit.data.files.text import decoding
from gramfit.data.opening import open_table

N = 2000
BODY = "x,y,z\n" + "1,a,2.5\n" * N


def test_a_decimal_after_200_000_whole_numbers(save, read):
    values = read(save("x,y\n" + "12345,1\n" * 200_000 + "2.5,1\n"), ["x"])["x"]
    assert values == [12345.0] * 200_000 + [2.5]


@pytest.mark.parametrize(
    ("early", "late", "values"),
    [
        ("12", "007", ("12", "007")),
        ("12", " 07", ("12", "07")),
        ("12", '"07"', ("12", "07")),
        ("12", "2,5", (12, 2.5)),
        ("1,5", "1.234", (1.5, 1234)),
        ("north", " NA", ("north", None)),
        ("1.5", "1,234.5", (1.5, 1234.5)),
        ("1.5", "NA", (1.5, None)),
        ("1.5", "?", (1.5, None)),
        ("1,234", "2,5", (1.234, 2.5)),
        ("", "north", (None, "north")),
        ("", "2.5", (None, 2.5)),
        ("true", "maybe", ("true", "maybe")),
        ("01/02/2024", "02/25/2024", (date(2024, 1, 2), date(2024, 2, 25))),
        ("2024-01-02", "2024-01-02 03:00", (datetime(2024, 1, 2), datetime(2024, 1, 2, 3))),
        ("a", "Zürich", ("a", "Zürich")),
    ],
)
def test_the_last_row_counts_like_the_first(early, late, values, save, read, small_blocks):
    path = save(("x\ty\n" + f"{early}\t1\n" * N + f"{late}\t1\n").encode("cp1252"))
    found = read(path)["x"]
    found = [v.date() if type(values[0]) is date and isinstance(v, datetime) else v for v in found]
    assert found == [values[0]] * N + [values[1]]


@pytest.mark.parametrize("room", [0, 30_000, 1 << 27])
def test_what_is_kept_between_passes_changes_nothing(room, save, small_blocks, monkeypatch):
    monkeypatch.setattr(typed, "KEPT_BYTES", room)
    rows = [(at, f"g{at % 3}") for at in range(N)]
    path = save("x,y\n# one\n" + "".join(f"{x},{y}\n" for x, y in rows) + "# two\n")
    table = open_table(path, Request(["x", "y"]))
    for _ in range(2):
        batches = [batch for batch in table.batches() if batch.frame.height]
        assert pl.concat(batch.frame for batch in batches).rows() == rows
        assert batches[-1].locate(batches[-1].frame.height - 1).startswith(f"line {N + 2} ")
        assert "2 lines start with #" in table.notes[0]


def test_a_file_that_fits_in_the_room_is_parsed_once(save, small_blocks, monkeypatch):
    heights, parse = [], pl.read_csv
    monkeypatch.setattr(
        pl, "read_csv", lambda *a, **k: heights.append(len(frame := parse(*a, **k))) or frame
    )
    lm("y ~ x + g", save("x,y,g\n" + "".join(f"{i},{i % 7},g{i % 3}\n" for i in range(N))))
    assert sum(heights) == N


def test_repeated_cells_are_converted_and_located_like_any(save, read):
    text = "x,y\n" + "13/01/2024,$2\n02/03/2024,\n" * 2500
    assert read(save(text)) == {
        "x": [date(2024, 1, 13), date(2024, 3, 2)] * 2500,
        "y": [2, None] * 2500,
    }
    with pytest.raises(GramfitError, match="'soon' in line 5002 "):
        read(save(text + "soon,$1\nlater,$1\nsoon,$1\n"))


def test_a_key_that_is_late_in_json_lines_is_found(save, read):
    text = '{"x": 1, "y": "a\\": 1"}\n' * 30 + '{"x": 2, "z": 5}\n'
    assert read(save(text), everything=True)["z"] == [None] * 30 + [5]


def test_an_early_word_in_an_empty_column_is_still_a_stray(save, read, small_blocks):
    with pytest.raises(GramfitError, match="'soon' in line 2 "):
        read(save("x,y\nsoon,1\n" + ",1\n" * N + "2.5,1\n3.5,1\n"))


def test_numbers_after_a_long_run_of_two_words(save, read, small_blocks, monkeypatch):
    monkeypatch.setattr(decoding, "FIRST_BLOCK", 2000)
    start = "x,y\n" + "void,1\nlost,1\n" * N
    path = save(start + "".join(f"{i}.5,1\n" for i in range(50)))
    with pytest.raises(GramfitError, match=f"'lost' and 'void'.* line {2 * N + 2} .*na_values"):
        read(path)
    assert read(path, na_values=["void", "lost"])["x"][-2:] == [48.5, 49.5]
    assert read(path, factors=["x"])["x"][-1] == "49.5"
    assert read(save(start + "1,1\n2,1\n3,1\n"))["x"][-1] == "3"


def test_an_interrupt_ends_the_reading(save, small_blocks):
    def interrupt(batch):
        raise KeyboardInterrupt

    table, before = open_table(save(BODY), Request(["z"])), threading.active_count()
    with pytest.raises(KeyboardInterrupt) as held:
        table.reduce(interrupt, max)
    assert held.traceback and threading.active_count() == before


@pytest.mark.parametrize("row", ["1,a", "1,a,2.5,9", "1,a,2.5,", "1,a,2.5,9\n1,a"])
@pytest.mark.parametrize("name", ["x", "y", "z"])
def test_a_late_ragged_row_is_found_in_any_selection(row, name, save, read, small_blocks):
    with pytest.raises(GramfitError, match="fields in line 2002 "):
        read(save(f"{BODY}{row}\n1,a,2.5\n"), [name])


def test_lines_count_titles_blanks_and_breaks_in_cells(save, read, small_blocks):
    content = "Title\n\nx,y\n" + '1.5,"a\nb"\n\n' * N + "oops,c\n"
    with pytest.raises(GramfitError, match=f"'oops' in line {3 + 3 * N + 1} "):
        read(save(content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_blocks_may_end_anywhere(encoding, save, read, small_blocks):
    content = "x,y\r\n" + "".join(f"{row},é€{row % 7}\r\n" for row in range(N))
    expected = {"x": list(range(N)), "y": [f"é€{row % 7}" for row in range(N)]}
    assert read(save(gzip.compress(content.encode(encoding)))) == expected


def test_verbatim_lines_up_in_every_batch(save, small_blocks):
    table = open_table(save("x,y\n" + "".join(f"{i}.0,{i}\n\n" for i in range(N))), Request(["x"]))
    pairs = list(table.verbatim())
    assert len(pairs) > 3
    for batch, cells in pairs:
        assert batch.frame["x"].to_list() == [float(cell) for cell in cells["y"]]


def test_stopping_early_leaves_no_thread(save, small_blocks):
    table, before = open_table(save(BODY), Request(["z"])), threading.active_count()
    batches = table.batches()
    assert next(batches).frame.height < N
    del batches
    assert threading.active_count() == before


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_a_file_that_changes_is_refused(name, tmp_path):
    path = tmp_path / name
    write = pl.DataFrame.write_csv if name.endswith("csv") else pl.DataFrame.write_parquet
    write(pl.DataFrame({"x": [1]}), path)
    table = open_table(path, Request(["x"]))
    write(pl.DataFrame({"x": [1, 2, 3]}), path)
    with pytest.raises(GramfitError, match="changed"):
        list(table.batches())


def test_standard_input_is_read_twice_and_cleaned_up(monkeypatch, tmp_path, small_blocks):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(BODY.encode())))
    table = open_table("-", Request(["x"]))
    assert [table.reduce(lambda b: b.frame.height, int.__add__) for _ in range(2)] == [N, N]
    assert len(list(tmp_path.iterdir())) == 1
    del table
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_on_a_terminal_only(terminal, save, read, monkeypatch, small_blocks):
    import tqdm

    real, stream = tqdm.tqdm, io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(tqdm, "tqdm", lambda **options: real(**options | {"delay": 0}))
    monkeypatch.setattr(sys, "stderr", stream)
    read(save(BODY))
    assert ("data.csv" in stream.getvalue()) == terminal


def test_paths_are_local_files(save, read, tmp_path):
    save("x,y\n9,9\n", "a.csv")
    assert read(save("x,y\n1,2\n", "[a].csv")) == {"x": [1], "y": [2]}
    for path, message in [
        (tmp_path / "*.csv", "Patterns"),
        ("file:///a.csv", "local"),
        (tmp_path / "a.cvs", "Did you mean 'a.csv'"),
        ([], "empty"),
    ]:
        with pytest.raises(GramfitError, match=message):
            read(path)


def test_parquet_streams_in_slices(tmp_path, read, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 30)
    frame = pl.DataFrame({"X": pl.Series(range(100), dtype=pl.Float32), "y": ["a", "b"] * 50})
    frame.write_parquet(path := tmp_path / "[a].parquet", row_group_size=17)
    assert read(path) == {"x": list(range(100)), "y": ["a", "b"] * 50}
    assert open_table(path, Request(["x"])).schema == {"x": pl.Float32}
    assert [batch.frame.height for batch in open_table(path, Request([])).batches()] == [
        30,
        30,
        30,
        10,
    ]


def test_several_files_match_by_name_and_share_types(save, read, tmp_path):
    pl.DataFrame({"y": ["z"], "x": [4]}).write_parquet(tmp_path / "c.parquet")
    paths = [save("x,y\n1,12\n", "a.csv"), save("Y;X\n007;2,5\n", "b.csv"), tmp_path / "c.parquet"]
    expected = {"x": [1, 2.5, 4], "y": ["12", "007", "z"]}
    assert read(paths) == read(paths, ["x"], everything=True) == expected


def test_one_file_settles_the_dates_of_another(save, read):
    paths = [save("x,y\n01/02/2024,1\n", "a.csv"), save("x,y\n13/02/2024,1\n", "b.csv")]
    assert read(paths)["x"] == [date(2024, 2, 1), date(2024, 2, 13)]


def test_files_that_disagree_are_named(save, read, tmp_path):
    first = save("x,y\n1,2\n3,4\n", "a.csv")
    pl.DataFrame({"x": ["a"], "y": [1]}).write_parquet(tmp_path / "c.parquet")
    with pytest.raises(GramfitError, match=r"'oops' in line 2 of .*b\.csv"):
        read([first, save("x,y\noops,2\n", "b.csv")])
    with pytest.raises(GramfitError, match=r"'z' is in .*b\.csv but not"):
        read([first, save("x,y,z\n1,2,3\n", "b.csv")], everything=True)
    with pytest.raises(GramfitError, match=r"String in .*c\.parquet"):
        read([first, tmp_path / "c.parquet"])


def test_whole_numbers_in_a_column_of_text_are_cleaned_as_text(save, read):
    numbers = save("x,y\n1,1\nNA,2\n 2,3\n", "numbers.csv")
    words = save("x,y\n" + "north,4\nsouth,5\neast,6\n" * 3, "words.csv")
    assert read([numbers, words])["x"][:4] == ["1", None, "2", "north"]
