-- What is remembered of a board that is a Markdown file. Its cards are in the file.
CREATE TABLE live_boards (
    folded TEXT NOT NULL PRIMARY KEY,
    -- The highest card number that the file was ever seen to have.
    last_number BIGINT NOT NULL,
    -- When a card last changed. The file's own time also moves with a checkout or a sync.
    changed_at BIGINT NOT NULL
);

CREATE TABLE live_cards (
    board TEXT NOT NULL REFERENCES live_boards (folded),
    id TEXT NOT NULL,
    column_name TEXT NOT NULL,
    -- Differs once the card is edited.
    fingerprint TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    edited_at BIGINT NOT NULL,
    moved_at BIGINT NOT NULL,
    PRIMARY KEY (board, id)
);
