import numpy as np
import pytest

from detector.evaluation import node_classes


def test_the_measures_by_hand():
    truth, predicted = np.eye(4, dtype=bool)[[0, 0, 0, 1]], np.eye(4, dtype=bool)[[0, 0, 1, 1]]
    metrics = node_classes.measure(truth, predicted)
    assert (metrics.accuracy, metrics.micro_f1, metrics.macro_precision) == (0.75, 0.75, 0.75)
    assert (metrics.macro_recall, metrics.macro_f1) == pytest.approx((5 / 6, (0.8 + 2 / 3) / 2))
