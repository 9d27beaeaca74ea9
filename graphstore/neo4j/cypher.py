"""Every Cypher statement that enwalk sends. Data only ever travels in parameters.

The driver pays by the row, so data goes both ways as parallel lists. collect() drops nulls, which would shift such
lists against each other, so a missing value comes back as false. Locked accounts are reached by their place in
$locked, a list of element ids that dies with the transaction.
"""

SCHEMA = {
    "enwalk_account": "CREATE CONSTRAINT enwalk_account IF NOT EXISTS FOR (a:Account) REQUIRE a.id IS UNIQUE",
    "enwalk_record": "CREATE CONSTRAINT enwalk_record IF NOT EXISTS FOR (r:EnwalkRecord) REQUIRE r.key IS UNIQUE",
    "enwalk_stale": "CREATE INDEX enwalk_stale IF NOT EXISTS FOR (a:Account) ON (a.stale_since)",
    "enwalk_handle": "CREATE INDEX enwalk_handle IF NOT EXISTS FOR (a:Account) ON (a.handle)",
    # The author's lock keeps tweets unique, which is cheaper than a constraint.
    "enwalk_tweet": "CREATE INDEX enwalk_tweet IF NOT EXISTS FOR (t:Tweet) ON (t.id, t.account)",
}
INDEXES = "SHOW INDEXES YIELD name, state WHERE state = 'ONLINE' RETURN collect(name)"
AWAIT_INDEXES = "CALL db.awaitIndexes()"
NOW = "RETURN timestamp() * 1000"


def _lists(*values: str) -> str:
    return ", ".join(f"collect(coalesce({value}, false))" for value in values)


_NAMED = "UNWIND $ids AS id MATCH (a:Account {id: id})"
_EACH = """UNWIND $locked AS handle MATCH (n) WHERE elementId(n) = handle WITH collect(n) AS locked
           UNWIND range(0, $count - 1) AS i"""
_EACH_ACCOUNT = _EACH + " WITH i, locked[$a[i]] AS a"
_EACH_PAIR = _EACH + " WITH i, locked[$a[i]] AS a, locked[$b[i]] AS b"
_ACCOUNT = _lists("a.id", "a.version, 0", "a.stale_since", "a.state", "a.handle", "a.sources")
# The encoding of dynamics.pack.
_PACKED = """toInteger(r.ct * 1000 + 0.5) + toInteger(r.sr * 1000 + 0.5) * 65536
             + toInteger(r.fr * 1000 + 0.5) * 4294967296 + toInteger(r.me * 1000 + 0.5) * 281474976710656"""
_PAIR = _lists("a.id", "b.id", "r.time", "type(r) = 'FOLLOWS'", "r.keys", f"{_PACKED}, 0")
_TWEET = ("t.account", "t.id", "t.time", "t.digest", "t.marks", "t.wording", "t.text", "t.urls", "t.names")

# Writing a property takes the lock, and what is read after it is current.
LOCK = f"{_NAMED} SET a.lock = true REMOVE a.lock RETURN collect(id), collect(elementId(a))"
CLAIM = f"""UNWIND $ids AS id MERGE (a:Account {{id: id}}) SET a.lock = true REMOVE a.lock
            RETURN collect(elementId(a)), {_ACCOUNT}"""
STILL_THERE = "UNWIND $locked AS handle MATCH (n) WHERE elementId(n) = handle RETURN collect(n.id)"
ACCOUNTS = f"{_NAMED} RETURN {_ACCOUNT}"
# An index orders text by code point, and Cypher's own comparison by UTF-16, so every range must be sought in the index.
ACCOUNTS_AFTER = f"""MATCH (a:Account) USING INDEX SEEK a:Account(id) WHERE a.id > $last
                     WITH a ORDER BY a.id LIMIT $limit RETURN {_ACCOUNT}"""
IDS_NAMED = "MATCH (a:Account) WHERE a.handle IN $handles WITH a LIMIT $limit RETURN collect(a.id)"
IDS_NAMED_IN_ANY_CASE = """MATCH (a:Account) WHERE a.handle IS NOT NULL AND toLower(a.handle) IN $handles
                           WITH a LIMIT $limit RETURN collect(a.id)"""
IDS_LABELLED = "MATCH (a:Account) WHERE a.label = $label RETURN collect(a.id)"
REMOVE_ACCOUNTS = f"{_NAMED} DETACH DELETE a"
STALE = f"""MATCH (a:Account) WHERE a.stale_since <= $before AND (a.stale_since <= $hubs_before OR a.degree <= $hub_degree)
            WITH a ORDER BY a.stale_since LIMIT $limit RETURN {_lists("a.id", "a.version", "a.degree")}"""
STALENESS = "MATCH (a:Account) WHERE a.stale_since IS NOT NULL RETURN count(a), min(a.stale_since)"


def put_accounts(columns: list[str]) -> str:
    """The names are enwalk's own, never a user's."""
    return f"{_EACH_ACCOUNT} SET " + ", ".join(f"a.{name} = ${name}[i]" for name in columns)


PAIRS = f"{_EACH_PAIR} MATCH (a)-[r:FOLLOWS|UNFOLLOWED]->(b) RETURN {_PAIR}"
PAIRS_FROM = f"{_NAMED} MATCH (a)-[r:FOLLOWS|UNFOLLOWED]->(b) WITH a, r, b LIMIT $limit RETURN {_PAIR}"
PAIRS_TO = f"""UNWIND $ids AS id MATCH (b:Account {{id: id}}) MATCH (a)-[r:FOLLOWS|UNFOLLOWED]->(b)
               WITH a, r, b LIMIT $limit RETURN {_PAIR}"""
ADD_FOLLOWS = f"""{_EACH_PAIR} CREATE (a)-[:FOLLOWS {{
                  ct: $ct[i], sr: $sr[i], fr: $fr[i], me: $me[i], time: $time[i], keys: $keys[i]}}]->(b)"""
ADD_UNFOLLOWS = f"{_EACH_PAIR} CREATE (a)-[:UNFOLLOWED {{time: $time[i], keys: $keys[i]}}]->(b)"
REMOVE_PAIRS = f"{_EACH_PAIR} MATCH (a)-[r:FOLLOWS|UNFOLLOWED]->(b) DELETE r"

EDGES_AT = f"""{_NAMED} WITH collect(a) AS among
               CALL (among) {{
                   UNWIND among AS a MATCH (a)-[r:FOLLOWS]->(b) RETURN a, r, b
                   UNION ALL
                   UNWIND among AS b MATCH (a)-[r:FOLLOWS]->(b) WHERE NOT a IN among RETURN a, r, b
               }}
               RETURN {_lists("a.id")}, {_lists("b.id")}, {_lists(_PACKED)}"""
EDGES_BETWEEN = {
    column: f"""MATCH (a:Account) USING INDEX SEEK a:Account(id) WHERE $first <= a.id <= $last
                MATCH (a)-[r:FOLLOWS]->(b) RETURN {_lists("a.id")}, {_lists("b.id")}, {_lists(value)}"""
    for column, value in (("time", "r.time"), ("dynamics", _PACKED))
}
FOLLOWS_BY = f"""{_NAMED} CALL (a) {{ MATCH (a)-[r:FOLLOWS]->(b) RETURN r, b LIMIT $most }}
                 RETURN collect(id), {_lists("b.id")}, {_lists("r.time")}"""
FOLLOWS_TO = f"""{_NAMED} CALL (a) {{ MATCH (a)<-[r:FOLLOWS]-(b) RETURN r, b LIMIT $most }}
                 RETURN {_lists("b.id")}, collect(id), {_lists("r.time")}"""
FOLLOWS_AMONG = {
    end: f"""UNWIND range(0, size($ids) - 1) AS i MATCH ({one}:Account {{id: $ids[i]}}) WITH {one}, i
             UNWIND $others[i] AS id MATCH ({other}:Account {{id: id}}) WITH a, b
             MATCH (a)-[r:FOLLOWS]->(b) RETURN {_lists("a.id")}, {_lists("b.id")}, {_lists("r.time")}"""
    for end, one, other in (("follower", "a", "b"), ("followed", "b", "a"))
}
PUT_DYNAMICS = f"{_EACH_PAIR} MATCH (a)-[r:FOLLOWS]->(b) SET r.ct = $ct[i], r.sr = $sr[i], r.fr = $fr[i], r.me = $me[i]"

_KEYED = "UNWIND range(0, size($id) - 1) AS i MATCH (t:Tweet {id: $id[i], account: $account[i]})"
TWEETS = f"{_KEYED} RETURN {_lists(*_TWEET)}"
TWEETS_BY_ID = f"UNWIND $id AS id MATCH (t:Tweet {{id: id}}) WHERE t.account IS NOT NULL RETURN {_lists(*_TWEET)}"
TWEETS_OF = f"""{_NAMED} MATCH (a)-[:POSTED]->(t) WITH t LIMIT $limit
                RETURN {_lists(*_TWEET).replace("t.text", "CASE WHEN $text THEN t.text END")}"""
LATEST_TWEETS = f"""MATCH (:Account {{id: $id}})-[:POSTED]->(t)
                    WITH t ORDER BY t.time IS NULL, t.time DESC, t.id DESC LIMIT $limit RETURN {_lists(*_TWEET)}"""
DROP_TEXT = f"{_NAMED} MATCH (a)-[:POSTED]->(t) WHERE t.time < $before AND t.text IS NOT NULL REMOVE t.text"
ADD_TWEETS = f"""{_EACH_ACCOUNT} CREATE (a)-[:POSTED]->(:Tweet {{
                 id: $id[i], account: $account[i], time: $time[i], digest: $digest[i], marks: $marks[i],
                 wording: $wording[i], text: $text[i], urls: $urls[i], names: $names[i]}})"""
REMOVE_TWEETS = f"{_KEYED} DETACH DELETE t"

_RECORDS = "WITH r WHERE r.value IS NOT NULL RETURN collect(r.key), collect(r.value)"
GET_RECORDS = f"UNWIND $keys AS key MATCH (r:EnwalkRecord {{key: key}}) {_RECORDS}"
LOCK_RECORDS = f"UNWIND $keys AS key MERGE (r:EnwalkRecord {{key: key}}) SET r.lock = true REMOVE r.lock {_RECORDS}"
PUT_RECORDS = "UNWIND range(0, size($keys) - 1) AS i MERGE (r:EnwalkRecord {key: $keys[i]}) SET r.value = $values[i]"
REMOVE_RECORDS = "UNWIND $keys AS key MATCH (r:EnwalkRecord {key: key}) DELETE r"
SCAN_RECORDS = """MATCH (r:EnwalkRecord) USING INDEX SEEK r:EnwalkRecord(key)
                  WHERE r.key >= $start AND r.key < $end AND r.key <> $skipped AND r.value IS NOT NULL
                  WITH r ORDER BY r.key LIMIT $limit RETURN collect(r.key), collect(r.value)"""
