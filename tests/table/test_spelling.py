"""Which spellings are one value, as a cell and as a label."""

import numpy as np
import pandas as pd
import pytest

import daskrr
from daskrr.table.spelling import SEVERAL, UNSEEN, Vocabulary, spell

SAME = [
    (["red", "blue"], " red\t"),
    (["red", "blue"], "RED"),
    (["New York", "Oslo"], "New\u00a0York"),
    (["New York", "Oslo"], "new  york"),
    (["Zürich", "Oslo"], "Zu\u0308rich"),
    (["Straße", "Weg"], "STRASSE"),
    (["O'Hare", "JFK"], "O’Hare"),
    (["1.0", "2.0"], 1),
    (["1", "2"], "1.00"),
    (["1000", "2"], "1e3"),
    (["0.50", "2"], ".5"),
    (["0.0", "2"], "-0"),
    (["-3.10", "3.1"], -3.1),
    (["01001", "02002"], 1001.0),
    (["TRUE", "FALSE"], True),
    (["yes", "no"], True),
    (["0", "1"], "false"),
    (["?", "red"], None),
    ([None, "red"], "N/A"),
    (["2024-02-01", "2024-02-02"], pd.Timestamp("2024-02-01")),
]


@pytest.mark.parametrize(("known", "given"), SAME)
def test_a_spelling_matches_the_one_value_that_it_fits(known, given):
    assert Vocabulary(known).find([spell(given)]) == [0]


@pytest.mark.parametrize(
    ("known", "given", "place"),
    [
        (["007", "7"], "7", 1),
        (["007", "7"], " 007", 0),
        (["007", "7"], "07", SEVERAL),
        (["red", "Red"], "RED", SEVERAL),
        (["NA", None], "NA", 0),
        (["NA", None], "", 1),
        (["N", "S"], "0", UNSEEN),
        (["0", "1"], "-", UNSEEN),
        (["10", "2"], "100", UNSEEN),
        ([str(2**60), "2"], str(2**60 + 1), UNSEEN),
    ],
)
def test_values_that_differ_stay_apart(known, given, place):
    assert Vocabulary(known).find([given]) == [place]


@pytest.mark.parametrize(("known", "given"), SAME)
def test_a_cell_predicts_as_the_value_that_it_matches(fit, known, given):
    model = fit(pd.DataFrame({"c": known * 20}), [5.0, 9.0] * 20, 3, categorical_features=["c"])
    assert model.predict({"c": given}) == [5]


@pytest.mark.parametrize(
    ("known", "given"), [case for case in SAME if None not in [*case[0], case[1]] and case[1] != -3.1]
)
def test_a_label_is_scored_as_the_class_that_it_matches(known, given):
    X, y = np.arange(40.0)[:, None] % 2, pd.Series([given] * 20, dtype=object)
    model = daskrr.RandomRotationClassifier(3, calibrate=False).fit(X, known * 20, eval_set=(X[::2], y))
    assert model.score(X[::2], y) == daskrr.evaluate(model, X[::2], y)["accuracy"] == 1
    assert model.eval_curve_[-1] == 0


def test_a_rare_code_is_not_taken_for_the_common_one_that_it_resembles(fit):
    codes = ["007", "a", "b", "c", "d", "e"] * 20 + ["7"]
    model = fit(pd.DataFrame({"c": codes}), [100.0, 0, 0, 0, 0, 0] * 20 + [0])
    assert model.predict({"c": "007"}) > 90 and model.predict({"c": "7"}) == model.predict({"c": "never seen"})


def test_codes_that_differed_only_in_their_lost_zeros_are_refused(fit):
    model = fit(pd.DataFrame({"c": ["007", "7", "08", "008"] * 20}), [1.0, 2, 3, 4] * 20)
    assert model.predict([{"c": "007"}, {"c": "7"}]).tolist() == [1, 2]
    for lost in 7, 8, "8":
        with pytest.raises(ValueError, match=r"Column 'c' .* trailing zeros"):
            model.predict({"c": lost})
