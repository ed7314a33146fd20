-- Times are Unix milliseconds. A NULL expiry is never.

-- The last record version, lease token or queue position that was handed out.
CREATE TABLE serial (last INTEGER NOT NULL) STRICT;
INSERT INTO serial VALUES (0);

CREATE TABLE tickets (
    process TEXT NOT NULL, org TEXT NOT NULL, slot INTEGER NOT NULL, number INTEGER NOT NULL, expires INTEGER NOT NULL,
    PRIMARY KEY (process, org, slot)
) STRICT, WITHOUT ROWID;

-- Ids are blobs so that a range can end on a byte that is not UTF-8.
CREATE TABLE records (
    org TEXT NOT NULL, name TEXT NOT NULL, id BLOB NOT NULL, version INTEGER NOT NULL, expires INTEGER,
    value BLOB NOT NULL,
    PRIMARY KEY (org, name, id)
) STRICT;
CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL;

CREATE TABLE logs (
    key INTEGER PRIMARY KEY, org TEXT NOT NULL, name TEXT NOT NULL,
    epoch INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, expires INTEGER,
    UNIQUE (org, name)
) STRICT;
CREATE INDEX logs_by_expiry ON logs (expires) WHERE expires IS NOT NULL;
CREATE TABLE entries (
    log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE, seq INTEGER NOT NULL, value BLOB NOT NULL,
    PRIMARY KEY (log, seq)
) STRICT;

CREATE TABLE counter_tables (
    key INTEGER PRIMARY KEY, org TEXT NOT NULL, name TEXT NOT NULL, expires INTEGER,
    UNIQUE (org, name)
) STRICT;
CREATE INDEX counter_tables_by_expiry ON counter_tables (expires) WHERE expires IS NOT NULL;
-- Values are decimal text, since SQLite's integers end at 64 bits.
CREATE TABLE counters (
    counter_table INTEGER NOT NULL REFERENCES counter_tables ON DELETE CASCADE, field TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (counter_table, field)
) STRICT, WITHOUT ROWID;

-- While an item is leased, `ready` is when the lease ends. `token` is NULL if nobody holds it.
CREATE TABLE work (
    org TEXT NOT NULL, name TEXT NOT NULL, id TEXT NOT NULL, ready INTEGER NOT NULL, position INTEGER NOT NULL,
    token INTEGER, attempts INTEGER NOT NULL, payload BLOB NOT NULL,
    PRIMARY KEY (org, name, id)
) STRICT;
CREATE INDEX work_by_readiness ON work (org, name, ready, position);
