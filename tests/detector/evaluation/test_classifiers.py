import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC, LinearSVC

from detector.evaluation.classifiers import CLASSIFIERS, PENALTIES, Fold


def l1(penalty):
    return LogisticRegression(C=1 / penalty, l1_ratio=1, solver="saga", tol=1e-4, max_iter=5000, random_state=0)


SCIKIT_LEARN = {
    "ridge": RidgeClassifier,
    "multinomial L1 logistic": l1,
    "linear SVC": lambda penalty: LinearSVC(C=1 / penalty, intercept_scaling=100, tol=1e-8),
    "RBF SVC": lambda penalty: SVC(C=1 / penalty, gamma="auto"),
    "one-vs-rest L1 logistic": lambda penalty: OneVsRestClassifier(l1(penalty)),
    "nearest centroid": lambda penalty: NearestCentroid(shrink_threshold=penalty),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_classifier_decides_as_scikit_learns_plain_fit_does(name):
    x, y = make_classification(1200, 12, n_informative=6, n_classes=4, random_state=0)
    x = x / 4 + 0.2
    scores = CLASSIFIERS[name](Fold(x[:200], np.eye(4, dtype=bool)[y[:200]], x[200:], False), PENALTIES)
    for penalty, own in zip(PENALTIES, scores, strict=True):
        assert (
            own.argmax(axis=1) == SCIKIT_LEARN[name](penalty).fit(x[:200], y[:200]).predict(x[200:])
        ).mean() >= 0.985
