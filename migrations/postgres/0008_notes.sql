-- One row. Every writer of notes updates it first, so revisions are committed in their order.
CREATE TABLE note_counter (last_revision BIGINT NOT NULL, last_id BIGINT NOT NULL);
INSERT INTO note_counter VALUES (0, 0);

CREATE TABLE notes (
    id BIGINT NOT NULL PRIMARY KEY,
    -- The id of the first part of what was saved, which is its own unless that was split.
    item BIGINT NOT NULL,
    revision BIGINT NOT NULL UNIQUE,
    -- The revision that last changed its text.
    written BIGINT NOT NULL,
    -- text, url or memory.
    kind TEXT NOT NULL,
    -- Of the text or the URL, on the first part only.
    digest TEXT UNIQUE,
    title TEXT NOT NULL,
    url TEXT,
    -- Why only the link is kept.
    unread TEXT,
    author TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- 1 while a language model has yet to be asked for its summary.
    is_waiting BIGINT NOT NULL,
    -- The next three are JSON. These tags are the ones that its author gave.
    tags TEXT NOT NULL,
    analysis TEXT NOT NULL,
    lesson TEXT,
    content TEXT NOT NULL
);
CREATE INDEX notes_by_item ON notes (item, id);
CREATE INDEX notes_listed ON notes (id) WHERE id = item;
CREATE INDEX notes_waiting ON notes (revision) WHERE is_waiting = 1;

CREATE TABLE note_tags (
    tag TEXT NOT NULL,
    item BIGINT NOT NULL,
    note_id BIGINT NOT NULL REFERENCES notes (id) ON DELETE CASCADE,
    PRIMARY KEY (note_id, tag)
);
CREATE INDEX note_tags_by_tag ON note_tags (tag, item);

CREATE TABLE note_vectors (
    note_id BIGINT NOT NULL PRIMARY KEY REFERENCES notes (id) ON DELETE CASCADE,
    revision BIGINT NOT NULL UNIQUE,
    -- They count only while this equals the note's.
    written BIGINT NOT NULL,
    model TEXT NOT NULL,
    -- One for each passage, with commas between: a signed byte for each dimension, in base64.
    vectors TEXT NOT NULL
);

-- Tells each process's index what to forget.
CREATE TABLE note_deletions (revision BIGINT NOT NULL PRIMARY KEY, item BIGINT NOT NULL);

-- Memories that the quality gate turned away.
CREATE TABLE note_receipts (
    id BIGINT NOT NULL PRIMARY KEY,
    author TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    reasons TEXT NOT NULL,
    submission TEXT NOT NULL,
    -- The note that a person made of it.
    note_id BIGINT
);

-- Each source_run_key that was used, and what came of it.
CREATE TABLE note_runs (
    author TEXT NOT NULL,
    run_key TEXT NOT NULL,
    note_id BIGINT,
    receipt_id BIGINT,
    PRIMARY KEY (author, run_key)
);
