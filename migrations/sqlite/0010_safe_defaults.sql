-- What an approval covers besides its call: a tag of the server and account that it goes to, and
-- the digest of what would be lost. `denied_late_by` denied it while it was being sent.
ALTER TABLE approvals ADD COLUMN destination TEXT;
ALTER TABLE approvals ADD COLUMN loss TEXT;
ALTER TABLE approvals ADD COLUMN denied_late_by TEXT;

-- A denial stays as it is when its call is asked for again.
DROP INDEX approvals_standing;
CREATE UNIQUE INDEX approvals_open ON approvals (fingerprint) WHERE state IN ('pending', 'approved');
CREATE INDEX approvals_by_fingerprint ON approvals (fingerprint);

-- Of the lease under which the tokens were last written.
ALTER TABLE connections ADD COLUMN fence BIGINT NOT NULL DEFAULT 0;
ALTER TABLE provider_accounts ADD COLUMN fence BIGINT NOT NULL DEFAULT 0;

-- The definitions that an admin last accepted or set a class for, with the tool's floor at that time.
-- An override lowers the class of these alone. Without a row, it goes by `tool_pins`.
CREATE TABLE reviewed_tools (
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    floor TEXT NOT NULL,
    PRIMARY KEY (name, digest)
);

-- Failed sign-ins and registrations. `id` is a throttle's name and a short hash of an account or address.
CREATE TABLE throttles (
    id TEXT PRIMARY KEY,
    buckets TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX throttles_by_expiry ON throttles (expires_at);

CREATE INDEX provider_sign_ins_by_expiry ON provider_sign_ins (expires_at);
