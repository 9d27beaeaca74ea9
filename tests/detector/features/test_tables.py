import numpy as np
from scipy import sparse

from detector.features.tables import Neighbourhoods


def test_a_mean_over_neighbours_has_the_shape_of_the_values():
    follows = sparse.csr_array(np.array([[0, 1, 1], [0, 0, 0]], np.float32))
    neighbours = Neighbourhoods([follows, sparse.csr_array((2, 3)), sparse.csr_array((2, 3))], graph_size=3)
    values = np.array([9.0, 1.0, 3.0])
    np.testing.assert_equal(neighbours.mean(values), [2, np.nan])
    np.testing.assert_equal(neighbours.mean(np.column_stack([values, -values])), [[2, -2], [np.nan, np.nan]])
