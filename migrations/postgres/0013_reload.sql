-- `postern reload` moves this, and each running server then reads its settings file again.
INSERT INTO revisions (area, revision) VALUES ('settings', 1);
