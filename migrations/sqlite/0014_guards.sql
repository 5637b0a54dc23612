-- Set until a grant's first call is sent. Earlier grants count as having had results.
ALTER TABLE grants ADD COLUMN is_unused BIGINT NOT NULL DEFAULT 0;
-- Set for a call that a guard has stopped.
ALTER TABLE approvals ADD COLUMN sealed_findings TEXT;

-- The key of the hashes that are the ids of a person's rows below.
CREATE TABLE guard_keys (
    user_id TEXT PRIMARY KEY REFERENCES users (id),
    sealed TEXT NOT NULL
);

-- An address in a grant's results or arguments. The sighting is empty unless it stood in running text.
CREATE TABLE guard_seen (
    id TEXT PRIMARY KEY,
    grant_id TEXT NOT NULL REFERENCES grants (id) ON DELETE CASCADE,
    was_sent BIGINT NOT NULL,
    sealed_sighting TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX guard_seen_by_grant ON guard_seen (grant_id, was_sent, expires_at);

CREATE TABLE guard_remembered (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    approver_id TEXT NOT NULL,
    approval_id TEXT NOT NULL,
    sealed_address TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX guard_remembered_by_user ON guard_remembered (user_id, expires_at);
