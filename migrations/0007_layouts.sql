-- How each zone that has ever been split is cut into parts, as MessagePack. Each part has a row in `zones`.
-- `revision` rises with each change.
CREATE TABLE layouts (
    zone     BIGINT PRIMARY KEY,
    revision BIGINT NOT NULL,
    layout   BYTEA NOT NULL
);
