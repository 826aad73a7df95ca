import numpy as np

from glcnn.skyline import Skyline, draw_skyline


def test_the_line_is_green_when_sure_amber_when_not_and_dotted_red_across_a_gap():
    picture = np.full((40, 90, 3), 128, np.uint8)
    rows, confidence = np.repeat([20.5, np.nan, 20.5], 30), np.repeat([0.9, 0, 0.2], 30)
    drawn = draw_skyline(picture, Skyline(90, 40, rows, confidence, np.zeros((1, 1)))).astype(int)
    red, green, blue = drawn[20].T
    assert (green - red)[2:28].min() > 100
    assert (red - green)[32:58].max() > 100
    assert (drawn[20, 32:58] == 128).all(1).any()
    assert np.minimum(red - green, green - blue)[62:88].min() > 30
    assert (drawn[:15] == 128).all()
    assert (picture == 128).all()
