-- In a transaction of its own, since running servers lock `characters` and `entities` in either order.
CREATE INDEX entities_in_session ON entities (id) WHERE session IS NOT NULL;
