-- Times are UTC in ISO 8601. `synchronised` says whether the clock could be trusted when the row was made.
-- Nothing is ordered by time, because a station's clock can jump.

CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY, run TEXT NOT NULL UNIQUE, checkpoint TEXT NOT NULL, last_part TEXT,
    ended INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE gaps (
    id INTEGER PRIMARY KEY, run TEXT NOT NULL, batch TEXT, after_part TEXT, since TEXT NOT NULL, until TEXT NOT NULL,
    synchronised INTEGER NOT NULL, unknown INTEGER NOT NULL
);
CREATE INDEX gaps_by_batch ON gaps (batch);

CREATE TABLE batches (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, lot TEXT NOT NULL, recipe_name TEXT NOT NULL,
    recipe_version TEXT NOT NULL, user TEXT NOT NULL, started TEXT NOT NULL, synchronised INTEGER NOT NULL,
    ended TEXT, ended_by TEXT, first_entry INTEGER NOT NULL, last_entry INTEGER
);
CREATE INDEX batches_by_lot ON batches (lot);

CREATE TABLE challenges (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, batch TEXT, user TEXT NOT NULL, started TEXT NOT NULL,
    synchronised INTEGER NOT NULL, expected INTEGER NOT NULL, seen INTEGER NOT NULL DEFAULT 0,
    caught INTEGER NOT NULL DEFAULT 0, ended TEXT, passed INTEGER
);
CREATE INDEX challenges_by_batch ON challenges (batch);

-- The station's cumulative counts are under the batch ''.
CREATE TABLE tallies (
    batch TEXT, mode TEXT, is_reason INTEGER, name TEXT, parts INTEGER NOT NULL,
    PRIMARY KEY (batch, mode, is_reason, name)
) WITHOUT ROWID;
-- Minutes are counted from 1970. Only passed parts add to the scores.
CREATE TABLE minutes (
    batch TEXT, minute INTEGER, parts INTEGER NOT NULL, rejected INTEGER NOT NULL, scored INTEGER NOT NULL,
    score_sum REAL NOT NULL, PRIMARY KEY (batch, minute)
) WITHOUT ROWID;
CREATE TABLE stretches (
    id INTEGER PRIMARY KEY, batch TEXT NOT NULL, run TEXT NOT NULL, recipe TEXT, first_part TEXT NOT NULL,
    last_part TEXT NOT NULL, parts INTEGER NOT NULL
);
CREATE INDEX stretches_by_batch ON stretches (batch);

CREATE TABLE in_flight (part TEXT PRIMARY KEY, mode TEXT NOT NULL, recipe TEXT, batch TEXT, challenge TEXT) WITHOUT ROWID;
CREATE TABLE parts (
    id INTEGER PRIMARY KEY, part TEXT NOT NULL UNIQUE, at TEXT NOT NULL, synchronised INTEGER NOT NULL,
    mode TEXT NOT NULL, recipe TEXT, batch TEXT, challenge TEXT, fate TEXT NOT NULL, reasons TEXT NOT NULL, score REAL,
    latency_ms REAL, pouch TEXT, "order" TEXT, verdict BLOB
);
CREATE INDEX parts_by_batch ON parts (batch);
CREATE INDEX rejects ON parts (id) WHERE fate != 'passed' AND mode = 'batch';
CREATE INDEX rejects_by_batch ON parts (batch) WHERE fate != 'passed' AND mode = 'batch';
CREATE INDEX parts_by_pouch ON parts (pouch) WHERE pouch IS NOT NULL;
CREATE TABLE captures (id INTEGER PRIMARY KEY, part TEXT NOT NULL, file TEXT NOT NULL, bytes INTEGER NOT NULL, UNIQUE (part, file));

CREATE TABLE alarms (
    id INTEGER PRIMARY KEY, code TEXT NOT NULL, since TEXT NOT NULL, synchronised INTEGER NOT NULL, until TEXT,
    user TEXT, why TEXT NOT NULL DEFAULT ''
);
CREATE UNIQUE INDEX active_alarms ON alarms (code) WHERE until IS NULL;
CREATE TABLE batch_alarms (batch TEXT, alarm INTEGER, PRIMARY KEY (batch, alarm)) WITHOUT ROWID;

CREATE TABLE activations (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, version TEXT NOT NULL, kind TEXT NOT NULL, needs_order INTEGER NOT NULL,
    user TEXT NOT NULL, why TEXT NOT NULL, at TEXT NOT NULL, synchronised INTEGER NOT NULL
);
CREATE INDEX activations_by_version ON activations (version, name);

CREATE TABLE strips (
    id INTEGER PRIMARY KEY, source TEXT NOT NULL, user TEXT NOT NULL, at TEXT NOT NULL, synchronised INTEGER NOT NULL,
    identity TEXT UNIQUE
);
-- A file waits here while it is taken in. Its rows count from the moment that its strip exists.
CREATE TABLE order_changes (
    pouch TEXT PRIMARY KEY, strip INTEGER NOT NULL, action TEXT NOT NULL, items TEXT NOT NULL, place INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, pouch TEXT NOT NULL, strip INTEGER NOT NULL, place INTEGER NOT NULL, items TEXT NOT NULL,
    state TEXT NOT NULL, current INTEGER NOT NULL, part TEXT, rescan INTEGER NOT NULL DEFAULT 0, changed TEXT
);
CREATE INDEX orders_by_pouch ON orders (pouch);
CREATE INDEX orders_by_state ON orders (state, strip, place);
CREATE TABLE strip_tallies (strip INTEGER, state TEXT, orders INTEGER NOT NULL, PRIMARY KEY (state, strip)) WITHOUT ROWID;
CREATE TRIGGER order_added AFTER INSERT ON orders BEGIN
    INSERT INTO strip_tallies VALUES (new.strip, new.state, 1) ON CONFLICT DO UPDATE SET orders = orders + 1;
END;
CREATE TRIGGER order_moved AFTER UPDATE OF state ON orders BEGIN
    INSERT INTO strip_tallies VALUES (new.strip, new.state, 1) ON CONFLICT DO UPDATE SET orders = orders + 1;
    UPDATE strip_tallies SET orders = orders - 1 WHERE state = old.state AND strip = old.strip;
    DELETE FROM strip_tallies WHERE state = old.state AND strip = old.strip AND orders = 0;
END;

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY AUTOINCREMENT, part TEXT NOT NULL, batch TEXT, pouch TEXT, order_id INTEGER, strip INTEGER, "order" TEXT,
    changed TEXT, decision TEXT, user TEXT, why TEXT, decided TEXT
);
CREATE INDEX reviews_by_part ON reviews (part);
CREATE INDEX reviews_by_batch ON reviews (batch);
CREATE INDEX open_reviews_by_pouch ON reviews (pouch) WHERE decision IS NULL;
CREATE INDEX open_reviews ON reviews (id, strip) WHERE decision IS NULL;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY, at TEXT NOT NULL, synchronised INTEGER NOT NULL, user TEXT NOT NULL, action TEXT NOT NULL,
    old TEXT NOT NULL, new TEXT NOT NULL, why TEXT NOT NULL, hash TEXT NOT NULL
);
CREATE TRIGGER audit_is_not_changed BEFORE UPDATE ON audit BEGIN SELECT RAISE(ABORT, 'The audit trail is append-only'); END;
CREATE TRIGGER audit_is_not_cut BEFORE DELETE ON audit BEGIN SELECT RAISE(ABORT, 'The audit trail is append-only'); END;

CREATE TABLE outbox (sequence INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload TEXT NOT NULL);
CREATE INDEX outbox_lasting ON outbox (topic != 'events/reject');
