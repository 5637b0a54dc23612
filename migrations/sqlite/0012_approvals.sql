-- Lets one grant's calls run without asking. `tools` maps each tool's name to the digest of its
-- definition, and `sealed_values` holds the arguments that must keep their values.
CREATE TABLE allowances (
    id TEXT PRIMARY KEY,
    approval_id TEXT NOT NULL,
    user_id TEXT NOT NULL REFERENCES users (id),
    grant_id TEXT NOT NULL REFERENCES grants (id) ON DELETE CASCADE,
    upstream TEXT NOT NULL,
    tools TEXT NOT NULL,
    sealed_values TEXT NOT NULL,
    destination TEXT,
    with_passkey BIGINT NOT NULL,
    calls BIGINT NOT NULL DEFAULT 0,
    has_ended BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX allowances_by_grant ON allowances (grant_id);

ALTER TABLE approvals ADD COLUMN with_passkey BIGINT NOT NULL DEFAULT 0;
-- Set for a waiting call that an allowance has run.
ALTER TABLE approvals ADD COLUMN allowance_id TEXT;

-- People who have the Approvals page before them.
CREATE TABLE approval_watchers (
    user_id TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

-- `id` is the credential's, and `credential` has its public key and counter.
CREATE TABLE passkeys (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    name TEXT NOT NULL,
    host TEXT NOT NULL,
    credential TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    used_at BIGINT
);
CREATE INDEX passkeys_by_user ON passkeys (user_id);

CREATE TABLE used_challenges (
    nonce TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

ALTER TABLE sessions ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
