import numpy as np
import pandas as pd

from nearkin import TableModel


def test_a_gap_and_a_later_day_each_get_the_interval_of_their_kind():
    random = np.random.default_rng(0)
    days = pd.date_range("2022-01-01", periods=420)
    frame = pd.DataFrame({"day": days, "y": random.normal(size=420).cumsum()})
    gaps, later = frame[5:400:10], frame[400:]
    model = TableModel("y").fit(frame[:400].drop(gaps.index))
    assert [each.kind for each in model.evaluation_.held_out] == ["forward", "rows"]
    answers = model.answer(pd.concat([later, gaps]), coverage=0.9)
    widths = np.diff(answers.intervals).ravel()
    assert widths[20:].max() < widths[:20].min()
    assert np.sqrt(np.mean((answers.predictions[20:] - gaps.y) ** 2)) < 1
