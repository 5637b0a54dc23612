-- `source` is 'local' or 'provider'. Each replaces only its own rows.
CREATE TABLE user_groups (
    user_id TEXT NOT NULL REFERENCES users (id),
    name TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (user_id, name, source)
);

-- 1 for a token that opens the admin API, and nothing else.
ALTER TABLE grants ADD COLUMN administers BIGINT NOT NULL DEFAULT 0;

-- A review names the role whose reviewers decide it. Without one, the caller decides.
ALTER TABLE approvals ADD COLUMN review_role TEXT;
ALTER TABLE approvals ADD COLUMN decided_in TEXT;
ALTER TABLE approvals ADD COLUMN comment TEXT;
CREATE INDEX approvals_by_state ON approvals (state, expires_at);
