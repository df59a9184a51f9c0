import os
import pickle

import polars as pl
from polars.testing import assert_frame_equal

from gramfit.report.readable import readable

NOTE = "The <b> errors' spread changes with the predictors, so use robust errors."


def test_long_text_is_shown_whole_and_nothing_else_changes():
    plain, settings = pl.DataFrame({"p": [0.5, None], "note": [NOTE, None]}), dict(os.environ)
    frame = readable(plain.clone())
    assert NOTE in str(frame) and NOTE in repr(frame)
    assert "use robust errors." in frame._repr_html_() and "<b>" not in frame._repr_html_()
    assert NOTE not in str(plain) and dict(os.environ) == settings
    assert_frame_equal(pickle.loads(pickle.dumps(frame)), plain)


def test_short_text_is_shown_as_polars_shows_it():
    plain = pl.DataFrame({"p": [0.5], "note": ["short"]})
    assert str(readable(plain.clone())) == str(plain)
    assert readable(plain.clone())._repr_html_() == plain._repr_html_()


def test_a_long_table_shows_its_ends():
    text = str(readable(pl.DataFrame({"row": range(1000), "note": [NOTE] * 1000})))
    assert text.count(NOTE) == 10 and "\n999 " in text and "1,000 rows" in text


def test_a_wide_table_has_each_note_once_below_it():
    columns = {name: [1, 2, 3] for name in "abcdefg"} | {"note": [NOTE, None, NOTE]}
    text = str(readable(pl.DataFrame(columns)))
    assert text.count("[1]") == 3 and text.count(NOTE) == 1 and text.endswith(f"[1]  {NOTE}")
