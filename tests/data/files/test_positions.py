import csv
import io
import random

from gramfit.data.files.text import positions


def test_records_are_where_the_csv_module_finds_them():
    rng = random.Random(0)
    cells = ["", "", " ", "1", "a b", '""', '"a,b"', '"a\n,""b"']
    records = [",".join(rng.choices(cells, k=rng.randint(1, 4))) + "\n" for _ in range(500)]
    text = "".join(records)
    index = positions.index_records(text.encode(), 1, ",")
    rows = [row or [""] for row in csv.reader(io.StringIO(text))]
    assert [text[a : b + 1] for a, b in zip(index.starts, index.ends, strict=True)] == records
    assert index.fields.tolist() == list(map(len, rows))
    assert index.lines.tolist() == [1 + text.count("\n", 0, at) for at in index.starts]
    assert index.blank.tolist() == [not "".join(row).strip() for row in rows]
    lone = [r.endswith("," * (len(row) - 1) + "\n") for r, row in zip(records, rows, strict=True)]
    assert index.lone.tolist() == lone


def test_a_leading_zero_is_found_wherever_the_text_is_cut():
    for pad in range(70):
        start = b"1" * pad + b"," * bool(pad)
        for cell in b"07", b" 07", b'"07"':
            assert positions.has_leading_zeros(start + cell + b"\n", ",")
        for cell in b"0", b"107", b"0.07", b"1 May 09":
            assert not positions.has_leading_zeros(start + cell + b"\n", ",")
