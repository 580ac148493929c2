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
