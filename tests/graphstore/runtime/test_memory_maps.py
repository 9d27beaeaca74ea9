import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from graphstore.runtime import memory_maps


def test_arrays_can_be_opened_in_several_threads_at_once(tmp_path):
    memory_maps.save(tmp_path / "a.npy", np.arange(3))

    def opened(depth):
        return opened(depth - 1) if depth else memory_maps.open_read_only(tmp_path / "a.npy").tolist()

    def switch_threads(*_):
        time.sleep(1e-5)

    usual = gc.get_threshold()
    gc.set_threshold(5, 10**6, 10**6)
    gc.callbacks.append(switch_threads)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(opened, range(200)))
    finally:
        gc.callbacks.remove(switch_threads)
        gc.set_threshold(*usual)
    assert found == [[0, 1, 2]] * 200
