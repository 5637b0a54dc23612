-- Times are milliseconds since the Unix epoch.

CREATE TABLE revisions (
    area TEXT PRIMARY KEY,
    revision BIGINT NOT NULL
);
INSERT INTO revisions (area, revision) VALUES ('identity', 1), ('policy', 1), ('catalog', 1);

-- Each key is sealed under the master key.
CREATE TABLE keys (
    purpose TEXT NOT NULL,
    version BIGINT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (purpose, version)
);

CREATE TABLE users (
    id TEXT PRIMARY KEY,
    email TEXT NOT NULL UNIQUE,
    password_hash TEXT,
    disabled_at BIGINT,
    created_at BIGINT NOT NULL
);

CREATE TABLE user_roles (
    user_id TEXT NOT NULL REFERENCES users (id),
    role TEXT NOT NULL,
    PRIMARY KEY (user_id, role)
);

-- One-time links. One without a user creates the first admin.
CREATE TABLE links (
    hash TEXT PRIMARY KEY,
    user_id TEXT REFERENCES users (id),
    expires_at BIGINT NOT NULL
);

CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    expires_at BIGINT NOT NULL
);

-- An editor's grant has a client; a script's has a token hash.
CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    client_id TEXT,
    token_hash TEXT UNIQUE,
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    upstream TEXT,
    generation BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    refreshed_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT
);
CREATE INDEX grants_by_user ON grants (user_id);

-- When each recent refresh token was replaced, for the grace period.
CREATE TABLE grant_rotations (
    grant_id TEXT NOT NULL REFERENCES grants (id) ON DELETE CASCADE,
    generation BIGINT NOT NULL,
    replaced_at BIGINT NOT NULL,
    PRIMARY KEY (grant_id, generation)
);

-- A registration stops expiring once a person has consented to it.
CREATE TABLE oauth_clients (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    redirect_uris TEXT NOT NULL,
    secret_hash TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
);

-- A spent code names the grant that it became.
CREATE TABLE oauth_codes (
    hash TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    client_id TEXT NOT NULL,
    client_name TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    challenge TEXT NOT NULL,
    scope TEXT NOT NULL,
    upstream TEXT,
    expires_at BIGINT NOT NULL,
    grant_id TEXT
);

CREATE TABLE policy (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    document TEXT NOT NULL
);
INSERT INTO policy (id, document) VALUES (1, '{}');

-- What an upstream offers: its tools, prompts and resources. Users who see the same share a row.
CREATE TABLE listings (
    digest TEXT PRIMARY KEY,
    document TEXT NOT NULL
);

-- The last listing of each upstream. `owner` is a user's id, or empty where all share one.
-- `source` is a hash of the URL or command that gave it.
CREATE TABLE catalog (
    upstream TEXT NOT NULL,
    owner TEXT NOT NULL,
    source TEXT NOT NULL,
    digest TEXT NOT NULL REFERENCES listings (digest),
    PRIMARY KEY (upstream, owner)
);

-- Each tool as first seen or last accepted, and the strictest class that it has had since.
CREATE TABLE tool_pins (
    name TEXT PRIMARY KEY,
    definition TEXT NOT NULL,
    digest TEXT NOT NULL,
    floor TEXT NOT NULL
);

-- The definitions that `tools diff` last showed, until they are accepted.
CREATE TABLE shown_tools (
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (name, digest)
);

CREATE TABLE accepted_tools (
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (name, digest)
);

-- Postern's own registration at an upstream's authorization server.
CREATE TABLE upstream_clients (
    issuer TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (issuer, redirect_uri)
);

-- The authorization server that each configured client was first used with.
CREATE TABLE client_issuers (
    client TEXT PRIMARY KEY,
    issuer TEXT NOT NULL
);

CREATE TABLE connect_attempts (
    state_hash TEXT PRIMARY KEY,
    session_hash TEXT NOT NULL,
    upstream TEXT NOT NULL,
    sealed TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- A user's own account at an upstream. `sealed` is null once its grant is dead.
CREATE TABLE connections (
    upstream TEXT NOT NULL,
    user_id TEXT NOT NULL REFERENCES users (id),
    id TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    sealed TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (upstream, user_id)
);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    user_id TEXT NOT NULL REFERENCES users (id),
    grant_id TEXT NOT NULL REFERENCES grants (id) ON DELETE CASCADE,
    client TEXT NOT NULL,
    tool TEXT NOT NULL,
    class TEXT NOT NULL,
    definition TEXT NOT NULL,
    sealed_arguments TEXT NOT NULL,
    reason TEXT NOT NULL,
    state TEXT NOT NULL,
    decided_by TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX approvals_standing ON approvals (fingerprint)
    WHERE state IN ('pending', 'approved', 'denied');
CREATE INDEX approvals_by_user ON approvals (user_id, state);

-- Append-only. `hash` covers every other column and the record before.
CREATE TABLE audit (
    seq BIGINT PRIMARY KEY,
    time BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    email TEXT,
    client TEXT,
    class TEXT,
    arguments TEXT,
    outcome TEXT,
    duration_ms BIGINT,
    approved_by TEXT,
    detail TEXT NOT NULL,
    intent BIGINT,
    key_version BIGINT NOT NULL,
    hash TEXT NOT NULL
);
CREATE INDEX audit_by_intent ON audit (intent) WHERE intent IS NOT NULL;

CREATE TABLE boards (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    last_number BIGINT NOT NULL
);
INSERT INTO boards (id, name, last_number) VALUES (1, 'default', 0);

CREATE TABLE cards (
    board_id BIGINT NOT NULL REFERENCES boards (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    title TEXT NOT NULL,
    column_name TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (board_id, number)
);
