"""Lists the families of features that a training uses. Their columns stand in this order."""

from detector.features import behaviour, circles, labels, neighbours, vectors
from detector.features.family import Family

FAMILIES: list[type[Family]] = [
    behaviour.Behaviour,
    circles.Circles,
    neighbours.Neighbours,
    labels.Labels,
    vectors.Vectors,
]
