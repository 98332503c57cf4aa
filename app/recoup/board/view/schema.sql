-- `ref` names a packet in every table and in its address. See rows.ref_for.

-- The last record applied from each partition, and a hash by which to know it again.
CREATE TABLE offsets (
    topic TEXT, partition INTEGER, last INTEGER, fingerprint BLOB, PRIMARY KEY (topic, partition)
) WITHOUT ROWID;
CREATE TABLE unreadable (topic TEXT PRIMARY KEY, records INTEGER) WITHOUT ROWID;

CREATE TABLE versions (
    decision_id TEXT UNIQUE, ref TEXT, version INTEGER, at_ms INTEGER,
    memo TEXT, rule TEXT, currency TEXT, figure INTEGER, changes BLOB, record BLOB,
    UNIQUE (ref, version)
);

-- Each packet's current version, as much as the queue shows.
CREATE TABLE packets (
    ref TEXT UNIQUE, supplier_key TEXT, packet_key TEXT, version INTEGER,
    rank INTEGER, stake REAL, memo TEXT, exclusion TEXT, grade TEXT, outcome TEXT, rule TEXT,
    currency TEXT, figure INTEGER, pending INTEGER, supplier TEXT, packet_id TEXT, part TEXT,
    questions TEXT, next_step TEXT, more_steps INTEGER, search TEXT
);
CREATE INDEX packets_in_order ON packets (rank, stake DESC, ref);
CREATE INDEX packets_by_supplier ON packets (supplier_key, packet_key);
CREATE INDEX packets_by_id ON packets (packet_key);

-- A packet's last days for notice. With `previous_day`, its next one is found without grouping.
CREATE TABLE deadlines (
    ref TEXT, day TEXT, previous_day TEXT, cents INTEGER, stake REAL, PRIMARY KEY (ref, day)
) WITHOUT ROWID;
CREATE INDEX deadlines_in_order ON deadlines (day, stake DESC, ref, previous_day, cents);

-- Running sums by exclusion, by supplier and of part-drafted packets. Money is text: a sum may pass 64 bits.
-- Figures below zero are summed apart, or they would hide money that is owed.
CREATE TABLE totals (
    kind TEXT, key TEXT, currency TEXT, memo TEXT, label TEXT, packets INTEGER,
    figure TEXT, below_zero TEXT, pending TEXT,
    PRIMARY KEY (kind, key, currency, memo)
) WITHOUT ROWID;

CREATE TABLE sources (sha256 TEXT UNIQUE, data BLOB);
CREATE TABLE register (
    supplier_key TEXT, part_key TEXT, packet_key TEXT, record BLOB,
    PRIMARY KEY (supplier_key, part_key, packet_key)
) WITHOUT ROWID;

CREATE TABLE memo_revisions (
    ref TEXT, revision INTEGER, status TEXT, decision_version INTEGER, at_ms INTEGER,
    exclusion TEXT, precedent_count INTEGER, currency TEXT, total INTEGER, record BLOB,
    UNIQUE (ref, revision)
);
CREATE TABLE memos (
    ref TEXT PRIMARY KEY, revision INTEGER, status TEXT, at_ms INTEGER, supplier TEXT, packet_id TEXT,
    grade TEXT, method TEXT, precedent_count INTEGER, currency TEXT, total INTEGER, decision_version INTEGER
) WITHOUT ROWID;
CREATE INDEX memos_newest_first ON memos (at_ms DESC, ref, status);

CREATE TABLE verdicts (
    position INTEGER PRIMARY KEY, ref TEXT, at_ms INTEGER, verdict TEXT, version INTEGER,
    recorded_by TEXT, note TEXT
);
CREATE INDEX verdicts_by_packet ON verdicts (ref);

-- Reviews and verdicts that the worker refused, by their place in their own topic.
CREATE TABLE refusals (
    topic TEXT, position INTEGER, ref TEXT, at_ms INTEGER, sender TEXT, message TEXT,
    PRIMARY KEY (topic, position)
) WITHOUT ROWID;
CREATE INDEX refusals_by_packet ON refusals (ref);

CREATE TABLE calls (entry_id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE spend (
    day TEXT, model TEXT, calls INTEGER, unpriced INTEGER, input_tokens TEXT, output_tokens TEXT,
    micro_usd TEXT, PRIMARY KEY (day, model)
) WITHOUT ROWID;
