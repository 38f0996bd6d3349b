-- `version` is the world time of the last commit, in microseconds. `state` is NULL for the kind's default.
CREATE TABLE actors (
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    version BIGINT NOT NULL,
    state   BYTEA,
    PRIMARY KEY (kind, key)
);
CREATE INDEX default_actors ON actors (kind) WHERE state IS NULL;

-- Every message that has yet to take effect, and every timer. `kind` and `key` name an actor, or else the kind is
-- '@character', '@entity' or '@operator'.
CREATE TABLE messages (
    kind  TEXT NOT NULL,
    key   TEXT NOT NULL,
    at_us BIGINT NOT NULL,
    nonce BIGINT NOT NULL,
    body  BYTEA NOT NULL,
    PRIMARY KEY (kind, key, at_us, nonce)
);
CREATE INDEX messages_by_time ON messages (kind, at_us) WHERE kind <> '@character';

-- The time of the last message that was taken from each entity, by which a repeat is known.
CREATE TABLE senders (
    entity      BIGINT PRIMARY KEY,
    last_us     BIGINT NOT NULL,
    previous_us BIGINT NOT NULL
);

-- `collection` is the actor's kind, its key and the collection's name, as a JSON list. Keys sort as bytes.
CREATE TABLE collection_rows (
    collection TEXT NOT NULL,
    key        BYTEA NOT NULL,
    score      BIGINT NOT NULL,
    value      BYTEA NOT NULL,
    PRIMARY KEY (collection, key)
);
CREATE INDEX collection_rows_by_score ON collection_rows (collection, score, key);

-- How many rows have a score that gives `bucket` when it is shifted right by `shift` bits.
CREATE TABLE collection_counts (
    collection TEXT NOT NULL,
    shift      BIGINT NOT NULL,
    bucket     BIGINT NOT NULL,
    amount     BIGINT NOT NULL,
    PRIMARY KEY (collection, shift, bucket)
);

-- `moves` counts the rows of its history.
CREATE TABLE uniques (
    id     TEXT PRIMARY KEY,
    item   TEXT NOT NULL,
    holder TEXT NOT NULL,
    data   TEXT NOT NULL,
    moves  BIGINT NOT NULL
);
CREATE INDEX uniques_by_holder ON uniques (holder, id);

-- `data` is set where the item was made or changed. No retention removes these.
CREATE TABLE unique_moves (
    id     TEXT NOT NULL,
    number BIGINT NOT NULL,
    at_us  BIGINT NOT NULL,
    key    TEXT NOT NULL,
    giver  TEXT NOT NULL,
    taker  TEXT NOT NULL,
    data   TEXT,
    PRIMARY KEY (id, number)
);

-- A character that waits to log in, or whose token holds a slot. `stage` is 0 with a token, 1 at the front after a lost
-- connection, and 2 otherwise. `generation` is the character's when it got its token, so that a higher one shows the login.
CREATE TABLE login_queue (
    id         BIGINT PRIMARY KEY,
    zone       BIGINT NOT NULL,
    stage      BIGINT NOT NULL,
    since_us   BIGINT NOT NULL,
    until_us   BIGINT NOT NULL,
    generation BIGINT
);
CREATE INDEX login_queue_by_stage ON login_queue (stage);

CREATE INDEX characters_by_name ON characters (lower(name));

-- Whether an operator has ever changed the name, so that a zone which still has the old one is not taken for a stranger.
-- It comes last, since it keeps even readers out until the transaction ends.
ALTER TABLE characters ADD COLUMN is_renamed BIGINT NOT NULL DEFAULT 0;
