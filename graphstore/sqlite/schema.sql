-- Times are microseconds since 1970, UTC.
CREATE TABLE IF NOT EXISTS accounts (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    version INTEGER NOT NULL DEFAULT 0,
    stale_since INTEGER,
    degree INTEGER,
    tweets INTEGER,
    success_rate REAL,
    fraudulence REAL,
    label TEXT,
    handle TEXT,
    sources TEXT,
    state BLOB
);
CREATE INDEX IF NOT EXISTS stale_accounts ON accounts (stale_since) WHERE stale_since IS NOT NULL;
CREATE INDEX IF NOT EXISTS handles ON accounts (handle COLLATE NOCASE) WHERE handle IS NOT NULL;

CREATE TABLE IF NOT EXISTS follows (
    follower INTEGER NOT NULL,
    followed INTEGER NOT NULL,
    time INTEGER,
    keys TEXT,
    dynamics INTEGER,
    PRIMARY KEY (follower, followed)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS followers ON follows (followed);

CREATE TABLE IF NOT EXISTS unfollows (
    follower INTEGER NOT NULL,
    followed INTEGER NOT NULL,
    time INTEGER,
    keys TEXT,
    dynamics INTEGER,
    PRIMARY KEY (follower, followed)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS unfollowers ON unfollows (followed);

CREATE TABLE IF NOT EXISTS tweets (
    account INTEGER NOT NULL,
    id TEXT NOT NULL,
    time INTEGER,
    digest INTEGER NOT NULL,
    marks INTEGER NOT NULL,
    wording INTEGER,
    text TEXT,
    urls TEXT,
    names TEXT,
    UNIQUE (id, account)
);
CREATE INDEX IF NOT EXISTS timelines ON tweets (account);

CREATE TABLE IF NOT EXISTS records (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;

CREATE VIEW IF NOT EXISTS follow_dynamics AS
SELECT a.id AS follower, b.id AS followed,
       (dynamics & 65535) / 1000.0 AS ct, (dynamics >> 16 & 65535) / 1000.0 AS sr,
       (dynamics >> 32 & 65535) / 1000.0 AS fr, (dynamics >> 48) / 1000.0 AS me
FROM follows JOIN accounts a ON a.number = follower JOIN accounts b ON b.number = followed;
