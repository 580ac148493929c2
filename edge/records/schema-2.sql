-- From version 1 to version 2. A new database is made as version 1 and takes this step too.

-- A signature is an entry of the audit trail. Its `new` is the hash of the facts that it is bound to.
CREATE TABLE signed_facts (hash TEXT PRIMARY KEY, facts TEXT NOT NULL);
CREATE INDEX signatures ON audit (old) WHERE action GLOB 'sign: *';
CREATE INDEX audit_by_action ON audit (action);
CREATE INDEX audit_by_user ON audit (user COLLATE NOCASE);
CREATE INDEX audit_by_time ON audit (at);

-- All settings, as JSON, from this entry of the audit trail on.
CREATE TABLE settings (entry INTEGER PRIMARY KEY, settings TEXT NOT NULL);

-- An automatic batch belongs to the station, whoever started it. `calibration` is a version.
ALTER TABLE batches ADD COLUMN automatic INTEGER NOT NULL DEFAULT 0;
UPDATE batches SET automatic = user = '(station)';
ALTER TABLE batches ADD COLUMN calibration TEXT;

-- Each row is one sample's changed Sparkplug metrics, as JSON.
CREATE TABLE metric_history (id INTEGER PRIMARY KEY AUTOINCREMENT, at_ms INTEGER NOT NULL, changes TEXT NOT NULL);

CREATE INDEX parts_by_challenge ON parts (challenge) WHERE challenge IS NOT NULL;

CREATE TABLE calibrations (
    id INTEGER PRIMARY KEY, product TEXT, version TEXT, previous TEXT, undoing INTEGER NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0, in_place INTEGER NOT NULL DEFAULT 0, user TEXT NOT NULL, why TEXT NOT NULL,
    at TEXT NOT NULL, synchronised INTEGER NOT NULL
);

-- `day` counts from 1970, and only what shows a pouch has one. Numbers are never used twice, because those up to
-- 'inherited_captures' are from version 1.
ALTER TABLE captures RENAME TO captures_1;
CREATE TABLE captures (
    id INTEGER PRIMARY KEY AUTOINCREMENT, part TEXT NOT NULL, file TEXT NOT NULL, bytes INTEGER NOT NULL,
    kind TEXT NOT NULL, day INTEGER, UNIQUE (part, file)
);
CREATE INDEX captures_by_kind ON captures (kind);
CREATE INDEX captures_by_day ON captures (day) WHERE day IS NOT NULL;
CREATE TABLE picture_bytes (kind TEXT, day INTEGER, bytes INTEGER NOT NULL, PRIMARY KEY (kind, day)) WITHOUT ROWID;
CREATE TRIGGER capture_added AFTER INSERT ON captures BEGIN
    INSERT INTO picture_bytes VALUES (new.kind, coalesce(new.day, 0), new.bytes)
        ON CONFLICT DO UPDATE SET bytes = bytes + new.bytes;
END;
CREATE TRIGGER capture_dropped AFTER DELETE ON captures BEGIN
    UPDATE picture_bytes SET bytes = bytes - old.bytes WHERE kind = old.kind AND day = coalesce(old.day, 0);
    DELETE FROM picture_bytes WHERE kind = old.kind AND day = coalesce(old.day, 0) AND bytes = 0;
END;
INSERT INTO captures
    SELECT captures_1.id, part, file, bytes, iif(fate = 'passed', 'pass', 'reject'),
        iif(recipe IN (SELECT version FROM activations WHERE needs_order), strftime('%s', at) / 86400, NULL)
    FROM captures_1 LEFT JOIN parts USING (part);
DROP TABLE captures_1;
DELETE FROM facts WHERE name = 'picture_bytes';
INSERT INTO facts SELECT 'inherited_captures', coalesce(max(id), 0) FROM captures;

-- An orders file comes into force when it gets its `turn`, and is `finished` once all its rows are applied. `ticket` is
-- its place among the arrivals. A file with new orders is a strip, whose results are due while `published` lags.
ALTER TABLE strips RENAME TO order_files;
ALTER TABLE order_files ADD COLUMN turn INTEGER;
ALTER TABLE order_files ADD COLUMN ticket INTEGER;
ALTER TABLE order_files ADD COLUMN finished INTEGER NOT NULL DEFAULT 0;
ALTER TABLE order_files ADD COLUMN copy TEXT;
ALTER TABLE order_files ADD COLUMN day INTEGER;
ALTER TABLE order_files ADD COLUMN erased INTEGER NOT NULL DEFAULT 0;
ALTER TABLE order_files ADD COLUMN left_at TEXT;
ALTER TABLE order_files ADD COLUMN left_by TEXT;
ALTER TABLE order_files ADD COLUMN changes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE order_files ADD COLUMN published INTEGER;
CREATE INDEX files_by_turn ON order_files (turn);
CREATE INDEX files_by_ticket ON order_files (ticket);
CREATE INDEX unfinished_files ON order_files (id) WHERE NOT finished;
CREATE INDEX unerased_files ON order_files (day) WHERE NOT erased;
CREATE INDEX unpublished_strips ON order_files (id) WHERE changes IS NOT published;
CREATE TABLE file_effects (
    file INTEGER, strip INTEGER, effect TEXT, pouches INTEGER NOT NULL, PRIMARY KEY (file, strip, effect)
) WITHOUT ROWID;
CREATE INDEX effects_by_strip ON file_effects (strip);

ALTER TABLE order_changes RENAME TO order_changes_1;
CREATE TABLE order_changes (
    file INTEGER, pouch TEXT, place INTEGER NOT NULL, action TEXT NOT NULL, items TEXT, problem TEXT NOT NULL,
    lots TEXT NOT NULL, patient TEXT NOT NULL, ward TEXT NOT NULL, dose_time TEXT NOT NULL, PRIMARY KEY (file, pouch)
) WITHOUT ROWID;

-- edge/orders/pouch.py explains the columns, and only edge/orders/fates.py writes these two tables.
CREATE TABLE pouches (
    id INTEGER PRIMARY KEY, revision INTEGER NOT NULL, pouch TEXT, state TEXT NOT NULL, standing TEXT NOT NULL,
    strip INTEGER, place INTEGER, file INTEGER, current INTEGER NOT NULL DEFAULT 0, items TEXT, checked TEXT,
    problem TEXT NOT NULL DEFAULT '', lots TEXT NOT NULL DEFAULT '{}', patient TEXT NOT NULL DEFAULT '',
    ward TEXT NOT NULL DEFAULT '', dose_time TEXT NOT NULL DEFAULT '', part TEXT, batch TEXT, claimed_by TEXT, cause TEXT,
    faults TEXT NOT NULL DEFAULT '', in_review INTEGER NOT NULL DEFAULT 0, needs_sign_off INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX pouches_by_number ON pouches (pouch);
CREATE INDEX pouches_by_place ON pouches (strip, place);
CREATE INDEX pouches_by_state ON pouches (strip, state, place);
CREATE INDEX pouches_by_file ON pouches (file);
CREATE INDEX claims ON pouches (claimed_by) WHERE claimed_by IS NOT NULL;
CREATE INDEX review_queue ON pouches (revision, batch) WHERE state = 'review';
CREATE INDEX disputes ON pouches (id, strip) WHERE standing IN ('conflict', 'reused');
CREATE TABLE pouch_events (
    id INTEGER PRIMARY KEY, pouch_id INTEGER NOT NULL, at TEXT NOT NULL, synchronised INTEGER NOT NULL,
    kind TEXT NOT NULL, state TEXT NOT NULL, user TEXT, why TEXT NOT NULL DEFAULT '', part TEXT, batch TEXT, items TEXT,
    faults TEXT NOT NULL DEFAULT '', file INTEGER, entry INTEGER
);
CREATE INDEX events_by_pouch ON pouch_events (pouch_id);
CREATE INDEX events_by_part ON pouch_events (part) WHERE part IS NOT NULL;
CREATE INDEX events_by_batch ON pouch_events (batch) WHERE batch IS NOT NULL;
CREATE INDEX decisions ON pouch_events (id) WHERE kind IN ('accept', 'repair', 'discard', 'duplicate');
CREATE INDEX decisions_by_batch ON pouch_events (batch) WHERE kind IN ('accept', 'repair', 'discard', 'duplicate');
CREATE TABLE pouch_terms (term TEXT, pouch_id INTEGER, PRIMARY KEY (term, pouch_id)) WITHOUT ROWID;

-- Version 1's files and orders.
INSERT INTO order_changes
    SELECT strip, pouch, place, action, nullif(items, '{}'), '', '{}', '', '', '' FROM order_changes_1
    WHERE strip IN (SELECT id FROM order_files);
UPDATE order_files SET
    turn = id, ticket = id, day = strftime('%s', at) / 86400, finished = id NOT IN (SELECT file FROM order_changes);
INSERT INTO file_effects SELECT strip, strip, 'ordered', count(*) FROM orders GROUP BY strip;
INSERT INTO pouches (id, revision, pouch, state, standing, strip, place, file, current, items, part, batch, cause)
    SELECT orders.id, orders.id, orders.pouch, state,
        CASE state WHEN 'review' THEN 'held' WHEN 'claimed' THEN iif(rescan, 'repair', 'waiting') ELSE state END,
        strip, place, strip, current, nullif(items, '{}'), part, batch,
        iif(state IN ('review', 'claimed', 'conflict', 'reused'), changed, NULL)
    FROM orders LEFT JOIN parts USING (part);
UPDATE pouches SET claimed_by = part WHERE state = 'claimed';
UPDATE pouches SET checked = (SELECT "order" FROM parts WHERE parts.part = pouches.part AND fate = 'passed');
UPDATE pouches SET checked = items WHERE state = 'accepted';
UPDATE pouches SET faults = coalesce((
    SELECT group_concat(value, ' ') FROM parts, json_each(reasons)
    WHERE parts.part = pouches.part AND value IN ('wrong', 'extra', 'missing', 'broken', 'fragment')
), '') WHERE state != 'passed';

-- Each review belongs to the order that it settled or waits for. Any other was of a pouch with no order.
CREATE TEMP TABLE review_pouches AS SELECT id, part, coalesce(
    (SELECT id FROM pouches WHERE pouch = reviews.pouch AND part = reviews.part),
    (SELECT id FROM pouches WHERE pouch = reviews.pouch AND +strip = reviews.strip AND (order_id OR decision = 'repair')),
    (SELECT id FROM pouches WHERE pouch = reviews.pouch AND current AND decision IS NULL AND NOT EXISTS (
        SELECT 1 FROM pouches WHERE pouch = reviews.pouch AND +standing IN ('conflict', 'reused')
    )),
    id + (SELECT coalesce(max(id), 0) FROM orders)
) AS pouch_id, decision, CASE decision
    WHEN 'accept' THEN 'accepted' WHEN 'discard' THEN 'discarded' WHEN 'repair' THEN 'repair' ELSE 'review'
END AS state FROM reviews;
CREATE INDEX temp.review_pouches_by_part ON review_pouches (part);
INSERT OR IGNORE INTO pouches (id, revision, pouch, state, standing, part, batch)
    SELECT pouch_id, pouch_id, pouch, state, iif(state = 'review', 'held', state), reviews.part, batch
    FROM reviews JOIN review_pouches USING (id);
UPDATE pouches SET in_review = 1, state = iif(claimed_by IS NULL, 'review', 'claimed'),
    part = iif(pouches.state = 'review', pouches.part, open.part)
    FROM review_pouches AS open WHERE open.pouch_id = pouches.id AND decision IS NULL;
UPDATE pouches SET state = 'conflict' WHERE current AND state NOT IN ('review', 'claimed') AND EXISTS (
    SELECT 1 FROM pouches AS rival WHERE rival.pouch = pouches.pouch AND +rival.standing IN ('conflict', 'reused')
    AND (rival.cause IS NOT NULL OR pouches.state IN ('waiting', 'repair'))
);

-- Their histories, from the parts, the reviews and the audit trail.
CREATE TEMP TABLE audited AS SELECT *, CASE
    WHEN action GLOB 'decide unseen pouch *' THEN new WHEN action GLOB 'cancel *' THEN 'cancelled' ELSE 'replaced'
END AS kind, substr(action, instr(action, ' pouch ') + 7) AS number FROM audit
WHERE action GLOB 'decide unseen pouch *' OR action GLOB 'cancel order of pouch *' OR action GLOB 'replace order of pouch *';
CREATE INDEX temp.audited_by_number ON audited (number);
INSERT INTO pouch_events (id, pouch_id, at, synchronised, kind, state, user, items, file)
    SELECT pouches.id, pouches.id, at, synchronised, 'ordered', 'waiting', user, items, strip
    FROM pouches JOIN order_files ON order_files.id = strip;
INSERT INTO pouch_events (id, pouch_id, at, synchronised, kind, state, user, why, part, batch, items, faults)
    SELECT (SELECT max(id) FROM pouches) + row_number() OVER (ORDER BY at), * FROM (
        SELECT coalesce(
            (SELECT pouch_id FROM review_pouches WHERE part = parts.part),
            (SELECT id FROM pouches WHERE pouch = parts.pouch AND (part = parts.part OR current) ORDER BY current)
        ) AS pouch_id, at, synchronised, 'scanned', iif(fate = 'passed', 'passed', 'review'), NULL, '', part, batch, "order", ''
        FROM parts WHERE mode = 'batch' AND (pouch IS NOT NULL OR part IN (SELECT part FROM review_pouches)
            OR part IN (SELECT claimed_by FROM pouches))
        UNION ALL
        SELECT pouch_id, decided, (SELECT synchronised FROM parts WHERE part = reviews.part), reviews.decision,
            review_pouches.state, user, why, reviews.part, reviews.batch,
            nullif("order", '{}'), iif(pouches.part = reviews.part, faults, '')
        FROM reviews JOIN review_pouches USING (id) JOIN pouches ON pouches.id = pouch_id WHERE decided IS NOT NULL
        UNION ALL
        SELECT (
            SELECT pouches.id FROM pouches JOIN order_files ON order_files.id = strip
            WHERE pouch = number AND order_files.at <= audited.at ORDER BY current DESC, pouches.id DESC
        ), at, synchronised, kind, CASE kind WHEN 'cancelled' THEN kind WHEN 'replaced' THEN 'waiting' ELSE kind || 'ed' END,
            user, iif(kind = new, why, ''), NULL, NULL, nullif(iif(kind = new, old, new), '{}'), '' FROM audited
    ) WHERE pouch_id IS NOT NULL;
UPDATE pouch_events SET items = (
    SELECT nullif(old, '{}') FROM pouches JOIN audited ON number = pouch WHERE pouches.id = pouch_id ORDER BY audited.id
) WHERE kind = 'ordered' AND pouch_id IN (SELECT pouch_id FROM pouch_events WHERE kind IN ('replaced', 'cancelled'));
INSERT INTO pouch_events (pouch_id, at, synchronised, kind, state, batch, items)
    SELECT id, strftime('%Y-%m-%dT%H:%M:%f+00:00'), 1, 'upgraded', state, batch, items FROM pouches
    WHERE state IS NOT (SELECT state FROM pouch_events WHERE pouch_id = pouches.id ORDER BY id DESC) AND state != 'claimed';
UPDATE pouches SET revision = (SELECT max(id) FROM pouch_events WHERE pouch_id = pouches.id);
DROP TABLE audited;
DROP TABLE review_pouches;
DROP TABLE order_changes_1;
DROP TABLE orders;
DROP TABLE reviews;

DELETE FROM strip_tallies;
INSERT INTO strip_tallies SELECT strip, state, count(*) FROM pouches WHERE strip GROUP BY strip, state;
UPDATE order_files SET published = changes WHERE id NOT IN (
    SELECT strip FROM strip_tallies WHERE state NOT IN ('passed', 'accepted', 'discarded', 'cancelled', 'dropped')
);
CREATE TRIGGER pouch_added AFTER INSERT ON pouches WHEN new.strip BEGIN
    INSERT INTO strip_tallies VALUES (new.strip, new.state, 1) ON CONFLICT DO UPDATE SET orders = orders + 1;
END;
CREATE TRIGGER pouch_moved AFTER UPDATE OF state ON pouches WHEN new.strip AND new.state != old.state BEGIN
    INSERT INTO strip_tallies VALUES (new.strip, new.state, 1) ON CONFLICT DO UPDATE SET orders = orders + 1;
    UPDATE strip_tallies SET orders = orders - 1 WHERE state = old.state AND strip = old.strip;
    DELETE FROM strip_tallies WHERE state = old.state AND strip = old.strip AND orders = 0;
END;
CREATE TRIGGER strip_changed AFTER UPDATE OF state ON pouches WHEN new.strip BEGIN
    UPDATE order_files SET changes = changes + 1
        WHERE id = new.strip OR id IN (SELECT file FROM file_effects WHERE strip = new.strip AND effect != 'cancelled');
END;
