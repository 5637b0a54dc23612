-- The definitions that an admin last accepted or set a class for, with the tool's floor at that time.
-- An override lowers the class of these alone. Without a row, it goes by `tool_pins`.
CREATE TABLE reviewed_tools (
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    floor TEXT NOT NULL,
    PRIMARY KEY (name, digest)
);
