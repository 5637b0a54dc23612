-- Access that ends. Once it is due, a person is disabled, and a role or a group is taken from them.
ALTER TABLE users ADD COLUMN ends_at BIGINT;
ALTER TABLE user_roles ADD COLUMN ends_at BIGINT;
ALTER TABLE user_groups ADD COLUMN ends_at BIGINT;

-- A user with a secret is a service. Its `id` is its client id, and its `email` is its name.
ALTER TABLE users ADD COLUMN secret_hash TEXT;

-- Set for a grant that no person consented to, and that has no refresh token.
ALTER TABLE grants ADD COLUMN grant_type TEXT;

ALTER TABLE links ADD COLUMN is_reset BIGINT NOT NULL DEFAULT 0;

-- `auditor` becomes a built-in role, which must not fall to those who once held a role of that name.
DELETE FROM user_roles WHERE role = 'auditor' AND NOT EXISTS (SELECT 1 FROM policy WHERE json_extract(document, '$.roles.auditor') IS NOT NULL);

-- The definitions that were on offer when their upstream's `pin` was turned on.
CREATE TABLE tools_in_use (
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (name, digest)
);

-- Upstreams of the settings file that last ran without `pin`.
CREATE TABLE unpinned_upstreams (
    name TEXT PRIMARY KEY
);

-- The answer to a form, for when it is sent twice, or a form that could not be saved. `content` is encrypted under a
-- key that only the browser can give, and is null while the form is being handled.
CREATE TABLE submissions (
    hash TEXT PRIMARY KEY,
    content TEXT,
    created_at BIGINT NOT NULL
);
CREATE INDEX submissions_by_time ON submissions (created_at);

-- What a call returned. Its audit record holds a hash of `id` and the result.
CREATE TABLE audit_results (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL UNIQUE,
    sealed TEXT NOT NULL
);

-- The last record that the collector has taken, and the replica that is sending the next.
CREATE TABLE audit_shipping (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    seq BIGINT NOT NULL,
    holder TEXT NOT NULL,
    leased_until BIGINT NOT NULL,
    failure TEXT
);
INSERT INTO audit_shipping (id, seq, holder, leased_until) VALUES (1, 0, '', 0);
