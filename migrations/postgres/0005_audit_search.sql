-- All of this is derived from `audit`, a block of 2048 records at a time, off the call path.
-- Block N holds the records from N * 2048 + 1.

-- The watermark: how many blocks are done.
CREATE TABLE audit_progress (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    blocks BIGINT NOT NULL
);
INSERT INTO audit_progress (id, blocks) VALUES (1, 0);

CREATE TABLE audit_blocks (
    block BIGINT PRIMARY KEY,
    earliest BIGINT NOT NULL,
    latest BIGINT NOT NULL
);

-- Which of a block's records have a term, such as `email:ann@example.com`. The block comes first in
-- the key, so that rows are only ever added at one end and pruned at the other.
CREATE TABLE audit_terms (
    block BIGINT NOT NULL,
    term TEXT COLLATE "C" NOT NULL,
    bitmap TEXT NOT NULL,
    PRIMARY KEY (block, term)
);

-- The calls that began in the hour or day (`span`) from `start`, by user, tool, outcome or latency.
CREATE TABLE audit_tallies (
    span BIGINT NOT NULL,
    facet TEXT COLLATE "C" NOT NULL,
    start BIGINT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    calls BIGINT NOT NULL,
    refused BIGINT NOT NULL,
    PRIMARY KEY (span, facet, start, name)
);
