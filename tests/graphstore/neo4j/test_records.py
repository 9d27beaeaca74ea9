from concurrent.futures import ThreadPoolExecutor

from neo4j import GraphDatabase

from graphstore.batch import Reject
from graphstore.records.rejects import REJECTS


def test_a_counter_that_writers_keep_emptying_stays_true_and_leaves_no_node_behind(neo4j, neo4j_server):
    def add_and_delete(key):
        for _ in range(20):
            neo4j.write(lambda tx: REJECTS.put(tx, {key: Reject("file", 1, "wrong", b""), f"absent {key}": None}))
            assert 1 <= neo4j.read(REJECTS.count) <= 3
            neo4j.write(lambda tx: REJECTS.delete(tx, [key]))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_and_delete, "abc"))
    with GraphDatabase.driver(neo4j_server.url, auth=("neo4j", neo4j_server.password)) as driver:
        assert driver.execute_query("MATCH (r:EnwalkRecord) RETURN collect(r.key)").records[0][0] == ["store:format"]
