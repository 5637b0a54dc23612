-- Failed sign-ins and registrations. `id` is a throttle's name and a short hash of an account or address.
CREATE TABLE throttles (
    id TEXT PRIMARY KEY,
    buckets TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX throttles_by_expiry ON throttles (expires_at);

CREATE INDEX provider_sign_ins_by_expiry ON provider_sign_ins (expires_at);
