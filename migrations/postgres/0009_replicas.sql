-- A key signs from `active_at`, by when every replica has it, and is honoured until `expires_at`.
ALTER TABLE keys ADD COLUMN active_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE keys ADD COLUMN expires_at BIGINT;

-- `probe` is written only to learn whether writing works.
INSERT INTO revisions (area, revision) VALUES ('mcp_sessions', 1), ('probe', 1);

-- JSON: each bucket in use, and when it is full again.
CREATE TABLE quotas (
    email TEXT PRIMARY KEY,
    buckets TEXT NOT NULL
);

-- How a replica reaches a call that waits on another. `hash` is of the address.
CREATE TABLE mailboxes (
    hash TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE TABLE letters (
    mailbox TEXT NOT NULL REFERENCES mailboxes (hash) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    sealed TEXT NOT NULL,
    is_read BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (mailbox, number)
);

-- Cancellations that reached a replica other than the one that runs the call.
CREATE TABLE cancellations (
    call_hash TEXT PRIMARY KEY,
    cancelled_at BIGINT NOT NULL
);
CREATE INDEX cancellations_by_time ON cancellations (cancelled_at);

-- What a legacy client has asked for: a log level, and subscriptions as a JSON array.
CREATE TABLE mcp_sessions (
    hash TEXT PRIMARY KEY,
    grant_id TEXT NOT NULL REFERENCES grants (id) ON DELETE CASCADE,
    log_level TEXT,
    uris TEXT NOT NULL,
    revision BIGINT NOT NULL
);
CREATE INDEX mcp_sessions_by_revision ON mcp_sessions (revision);
CREATE INDEX mcp_sessions_by_grant ON mcp_sessions (grant_id, revision);

-- Whoever refreshes the tokens holds the row until then, so that a refresh token is sent once.
ALTER TABLE connections ADD COLUMN refreshing_until BIGINT NOT NULL DEFAULT 0;

-- The last record that retention has removed. `tag` signs it with the audit key.
CREATE TABLE audit_start (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    seq BIGINT NOT NULL,
    hash TEXT NOT NULL,
    key_version BIGINT NOT NULL,
    tag TEXT NOT NULL
);
INSERT INTO audit_start (id, seq, hash, key_version, tag) VALUES (1, 0, '', 0, '');
