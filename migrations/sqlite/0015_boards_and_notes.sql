-- How many changes a board has had, and the last of them, so that a reader need only read those cards again.
ALTER TABLE boards ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
CREATE TABLE board_changes (
    board_id BIGINT NOT NULL REFERENCES boards (id) ON DELETE CASCADE,
    revision BIGINT NOT NULL,
    -- The board's version before and after it.
    old_version TEXT NOT NULL,
    new_version TEXT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (board_id, revision)
);
-- Set while a board is imported or deleted, a few cards at a time: when that last went on. Nobody sees it meanwhile.
ALTER TABLE boards ADD COLUMN hidden_at BIGINT;
-- JSON: the renames and removals that some cards have yet to get, each with the board's revision.
ALTER TABLE boards ADD COLUMN rewrites TEXT NOT NULL DEFAULT '[]';
-- The board's revision when the card was written. It has had the rewrites up to that one.
ALTER TABLE cards ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE cards ADD COLUMN version BIGINT NOT NULL DEFAULT 1;
ALTER TABLE live_cards ADD COLUMN version BIGINT NOT NULL DEFAULT 1;

-- Comments on cards, and their history.
CREATE TABLE card_events (
    -- A stored board's id, or "file" and a file board's folded name.
    board TEXT NOT NULL,
    card TEXT NOT NULL,
    seq BIGINT NOT NULL,
    -- comment or change.
    kind TEXT NOT NULL,
    author TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- A comment's text, or a change as JSON.
    content TEXT NOT NULL,
    PRIMARY KEY (board, card, seq)
);

-- The id of the user who alone sees a private note or receipt.
ALTER TABLE notes ADD COLUMN owner TEXT;
ALTER TABLE note_receipts ADD COLUMN owner TEXT;
ALTER TABLE notes ADD COLUMN version BIGINT NOT NULL DEFAULT 1;
ALTER TABLE notes ADD COLUMN edited_by TEXT;
ALTER TABLE notes ADD COLUMN edited_at BIGINT;
DROP INDEX notes_listed;
CREATE INDEX notes_listed ON notes (id, owner) WHERE id = item;
CREATE INDEX notes_private ON notes (owner, item) WHERE owner IS NOT NULL;

-- What a note was before each update, with its parts joined.
CREATE TABLE note_versions (
    item BIGINT NOT NULL REFERENCES notes (id) ON DELETE CASCADE,
    version BIGINT NOT NULL,
    -- One that was private stays so.
    owner TEXT,
    author TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    title TEXT NOT NULL,
    tags TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (item, version)
);

-- The file that a note was imported from.
CREATE TABLE note_sources (
    -- A hash of the importer and the path.
    source TEXT NOT NULL PRIMARY KEY,
    item BIGINT NOT NULL UNIQUE REFERENCES notes (id) ON DELETE CASCADE,
    -- Of the file's text as it was then.
    digest TEXT NOT NULL
);
