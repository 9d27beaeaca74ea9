from concurrent.futures import ThreadPoolExecutor


def test_records_scan_in_order_by_prefix_and_in_pages(store):
    store.write(lambda tx: tx.records.put("kind", {key: key.upper() for key in ["b2", "a", "b1", "b😀", "c", "b3"]}))
    store.write(lambda tx: (tx.records.put("kind", {"b3": None}), tx.records.put("kinder", {"b0": ""})))
    assert store.read(lambda tx: list(tx.records.scan("kind", "b", limit=10**9).items())) == [
        ("b1", "B1"),
        ("b2", "B2"),
        ("b😀", "B😀"),
    ]
    assert store.read(lambda tx: tx.records.scan("kind", after="a", limit=2)) == {"b1": "B1", "b2": "B2"}
    assert store.read(lambda tx: tx.records.scan("kind", "c", after="a")) == {"c": "C"}
    assert store.read(lambda tx: tx.records.get("kind", ["a", "b0", "b3"])) == {"a": "A"}


def test_a_locked_record_loses_no_update(store):
    def count(_):
        for _ in range(15):
            store.write(lambda tx: tx.records.put("n", {"n": str(int(tx.records.lock("n", ["n"]).get("n", 0)) + 1)}))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(3)))
    assert store.read(lambda tx: tx.records.get("n", ["n"])) == {"n": "45"}
