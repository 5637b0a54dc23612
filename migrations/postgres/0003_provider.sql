-- Who a person is at the identity provider. Without `confirmed_at`, they must sign in there again.
-- Whoever asks the provider holds the row until `asking_until`, so that a refresh token is sent once.
CREATE TABLE provider_accounts (
    user_id TEXT PRIMARY KEY REFERENCES users (id),
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    sealed_refresh_token TEXT,
    confirmed_at BIGINT,
    asking_until BIGINT NOT NULL DEFAULT 0,
    failed_at BIGINT NOT NULL DEFAULT 0,
    UNIQUE (issuer, subject)
);

-- A browser that has left for the provider. `hash` is of the `state`, and `browser` stands for its cookie.
CREATE TABLE provider_sign_ins (
    hash TEXT PRIMARY KEY,
    browser TEXT NOT NULL,
    sealed TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
