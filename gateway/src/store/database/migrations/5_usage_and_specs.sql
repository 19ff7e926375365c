-- Each call is counted twice: in a row of its tool, and in a row of its caller.
CREATE TABLE usage (
    server TEXT NOT NULL,
    owner TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- When the hour began.
    hour BIGINT NOT NULL,
    -- Empty unless the row is one caller's.
    issuer TEXT NOT NULL,
    name TEXT NOT NULL,
    calls BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    PRIMARY KEY (server, owner, kind, hour, issuer, name)
);
CREATE INDEX usage_by_hour ON usage (hour);
CREATE INDEX usage_by_caller ON usage (name, issuer, hour) WHERE kind = 'caller';

-- The latest batch that each process has added to `usage`.
CREATE TABLE usage_writers (
    id TEXT PRIMARY KEY,
    batch BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE specs (
    -- A digest of where the spec is and how it is fetched.
    id TEXT PRIMARY KEY,
    -- Empty unless the spec is one tenant's alone.
    server TEXT NOT NULL,
    owner TEXT NOT NULL,
    digest TEXT NOT NULL,
    key_id TEXT NOT NULL,
    size BIGINT NOT NULL,
    fetched_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    sealed TEXT NOT NULL
);
CREATE INDEX specs_by_server ON specs (server, owner);
CREATE INDEX specs_by_owner ON specs (owner, expires_at);
CREATE INDEX specs_by_expiry ON specs (expires_at);
