-- One row: the versions of the world, as MessagePack. `revision` rises with each change, and `world` is the number of
-- the present one, or 0 while that is the one which the servers were started with.
CREATE TABLE publications (
    revision BIGINT NOT NULL,
    world    BIGINT NOT NULL,
    records  BYTEA
);
INSERT INTO publications (revision, world) VALUES (0, 0);

-- Packs, by their hash. Each is in pieces, so that no statement takes long.
CREATE TABLE pack_pieces (
    pack      TEXT NOT NULL,
    position  BIGINT NOT NULL,
    stored_ms BIGINT NOT NULL,
    bytes     BYTEA NOT NULL,
    PRIMARY KEY (pack, position)
);
