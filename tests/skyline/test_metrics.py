import numpy as np
import pytest

from glcnn.skyline.metrics import Columns, RowErrors, row_error

NAN = np.nan
TRUTH = np.array([5, 5, 5, 5, 5, NAN, NAN, NAN])


def test_accuracies_worked_by_hand():
    # Exact, one off, two off, missed, exact once rounded; then two gaps left empty and one filled.
    chosen = np.array([5, 6, 7, NAN, 4.6, NAN, NAN, 5])
    loose, exact = Columns.count(chosen, TRUTH, 1), Columns.count(chosen, TRUTH, 0)
    assert (loose.asa, loose.ansa, loose.aa) == (3 / 5, 2 / 3, 5 / 8)
    assert (exact.asa, exact.ansa, exact.aa) == (2 / 5, 2 / 3, 4 / 8)


def test_any_pixel_of_a_column_matches_and_any_pixel_spoils_a_gap():
    chosen = np.array([[9, 9, 9, 9, 9, NAN, NAN, NAN], [5, 4, 0, NAN, NAN, NAN, NAN, 3]])
    assert Columns.count(chosen, TRUTH, 1) == Columns(5, 2, 3, 2)


def test_ansa_is_undefined_without_gaps_and_photos_pool_their_columns():
    narrow, wide = Columns.count(np.zeros(1), np.zeros(1), 0), Columns.count(np.zeros(3), np.full(3, 9.0), 0)
    assert (narrow + wide).ansa is None
    assert (narrow + wide).aa == 1 / 4


def test_a_null_is_scored_as_the_line_between_its_neighbours():
    assert row_error(np.array([4, NAN, 12, 5, 5, 0, 0, 0]), TRUTH, 20) == ((1 + 3 + 7) / 5, 1, 5)
    assert row_error(np.full(8, NAN), TRUTH, 20) == (5, 5, 5)


def test_row_errors_leave_out_photos_without_a_skyline():
    errors = RowErrors.over([(1, 0, 10), (2, 3, 10), (9, 0, 10), (0, 0, 0)])
    assert (errors.mean, errors.median, errors.worst, errors.nulls) == pytest.approx((4, 2, 9, 0.1))
    assert RowErrors.over([(0, 0, 0)]) is None
