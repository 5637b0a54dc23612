-- The name in lower case. SQL's own lower() differs between the databases.
ALTER TABLE boards ADD COLUMN folded TEXT NOT NULL DEFAULT 'default';
CREATE UNIQUE INDEX boards_by_folded ON boards (folded);
-- JSON: each property's name, type and options.
ALTER TABLE boards ADD COLUMN properties TEXT NOT NULL
    DEFAULT '[{"name":"Title","type":"title"},{"name":"Status","type":"status","options":["Inbox","Doing","Done"]},{"name":"Due","type":"date"},{"name":"Tags","type":"multi_select"},{"name":"Assignee","type":"people"}]';
ALTER TABLE boards ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE boards ADD COLUMN changed_at BIGINT NOT NULL DEFAULT 0;
UPDATE boards SET changed_at = COALESCE((SELECT MAX(created_at) FROM cards), CAST(EXTRACT(EPOCH FROM now()) AS BIGINT) * 1000);

ALTER TABLE cards RENAME TO plain_cards;
CREATE TABLE cards (
    board_id BIGINT NOT NULL REFERENCES boards (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    title TEXT NOT NULL,
    column_name TEXT NOT NULL,
    -- JSON: the values, by property.
    properties TEXT NOT NULL,
    body TEXT NOT NULL,
    archived BIGINT NOT NULL,
    created_by TEXT NOT NULL,
    -- An imported file may have no times.
    created_at BIGINT,
    edited_at BIGINT,
    moved_at BIGINT,
    CONSTRAINT cards_by_number PRIMARY KEY (board_id, number)
);
INSERT INTO cards
    SELECT board_id, number, title, column_name, '{}', '', 0, created_by, created_at, created_at, created_at FROM plain_cards;
DROP TABLE plain_cards;
