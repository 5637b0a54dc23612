-- Upstreams added while running. The whole definition is sealed, because even a URL can hold a secret.
-- `id` is new for each server that has had the name, and `source` is as in `catalog`.
-- `shadowed` is 1 while the settings file has the name too.
CREATE TABLE upstreams (
    name TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    source TEXT NOT NULL,
    sealed TEXT NOT NULL,
    shadowed BIGINT NOT NULL
);
