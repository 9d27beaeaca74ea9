"""The two ways into Neo4j to beat: what its Kafka connector sends, from memory, with Kafka's own cost left out."""

import re
from itertools import islice

SCHEMA = (
    "CREATE CONSTRAINT IF NOT EXISTS FOR (a:User) REQUIRE a.id IS UNIQUE",
    "CREATE CONSTRAINT IF NOT EXISTS FOR (t:Post) REQUIRE t.id IS UNIQUE",
)
EACH = "UNWIND $events AS event CALL (event) {{ {} }}"
FOLLOW = """MERGE (a:User {id: event.account}) MERGE (b:User {id: event.target}) MERGE (a)-[r:FOLLOWS]->(b)
            ON CREATE SET r.time = event.time"""
TWEET = """MERGE (a:User {id: event.account}) MERGE (t:Post {id: event.id}) SET t.text = event.text, t.time = event.time
           MERGE (a)-[:POSTED]->(t)"""
COUNTED_FOLLOW = FOLLOW + ", a.following = coalesce(a.following, 0) + 1, b.followers = coalesce(b.followers, 0) + 1"
COUNTED_TWEET = f"""{TWEET} ON CREATE SET a.tweets = coalesce(a.tweets, 0) + 1, a.fraud = coalesce(a.fraud, 0) + event.fraud,
    a.days = [day IN coalesce(a.days, []) WHERE day <> event.day] + event.day,
    a.mentions = [name IN coalesce(a.mentions, []) WHERE NOT name IN event.mentions] + event.mentions"""


def _overlap(name):
    both = f"size([x IN coalesce(a.{name}, []) WHERE x IN coalesce(b.{name}, [])])"
    sizes = f"size(coalesce(a.{name}, [])) + size(coalesce(b.{name}, []))"
    return f"[n IN [{both}] | CASE n WHEN 0 THEN 0.0 ELSE toFloat(n) / ({sizes} - n) END][0]"


def _success(x):
    ratio = f"toFloat(coalesce({x}.followers, 0)) / coalesce({x}.following, 1)"
    return f"CASE WHEN {ratio} > 1 THEN {ratio} ELSE 1.0 END"


RECOMPUTE = f"""UNWIND $touched AS id MATCH (:User {{id: id}})-[r:FOLLOWS]-() WITH DISTINCT r
    WITH r, startNode(r) AS a, endNode(r) AS b WITH r, a, b, abs({_success("a")} - {_success("b")}) AS apart
    SET r.ct = {_overlap("days")}, r.me = {_overlap("mentions")}, r.sr = CASE WHEN apart > 1 THEN 0.0 ELSE 1 - apart END,
        r.fr = 1 - abs(toFloat(coalesce(a.fraud, 0)) / coalesce(a.tweets, 1) - toFloat(coalesce(b.fraud, 0)) / coalesce(b.tweets, 1))"""


def load(driver, events, with_dynamics):
    """1,000 rows a statement. With dynamics, every edge at a touched account is recomputed after each 2,000 events."""
    for statement in SCHEMA:
        driver.execute_query(statement)
    events = iter(events)
    statements = (
        {"follow": COUNTED_FOLLOW, "tweet": COUNTED_TWEET} if with_dynamics else {"follow": FOLLOW, "tweet": TWEET}
    )
    with driver.session() as session:
        while some := list(islice(events, 2_000)):
            for kind, statement in statements.items():
                rows = [_with_content(event) if with_dynamics else event for event in some if event["type"] == kind]
                session.execute_write(lambda tx, s=statement, rows=rows: tx.run(EACH.format(s), events=rows).consume())
            if with_dynamics:
                touched = list({event[role] for event in some for role in ("account", "target") if role in event})
                session.execute_write(lambda tx, touched=touched: tx.run(RECOMPUTE, touched=touched).consume())


def _with_content(event):
    text = event.get("text", "")
    return event | {"day": event["time"][:10], "fraud": int("buy now" in text), "mentions": re.findall(r"@\w+", text)}
