-- One row. A transaction that announces a change locks it, so revisions become visible in order.
CREATE TABLE revision (value BIGINT NOT NULL);
INSERT INTO revision (value) VALUES (0);

CREATE TABLE changes (
    revision BIGINT PRIMARY KEY,
    topic TEXT NOT NULL,
    id TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX changes_by_expiry ON changes (expires_at);

CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    owner TEXT NOT NULL,
    subject TEXT NOT NULL,
    claims TEXT NOT NULL,
    digest TEXT NOT NULL,
    -- The subject of whoever made the key, where that is known.
    created_by TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
);
CREATE INDEX api_keys_by_server ON api_keys (server, owner);
CREATE INDEX api_keys_by_expiry ON api_keys (expires_at);

CREATE TABLE blocks (
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (issuer, subject)
);

CREATE TABLE sign_ins (
    id TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    owner TEXT NOT NULL,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    sealed TEXT NOT NULL,
    version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sign_ins_by_person ON sign_ins (issuer, subject, server);
CREATE INDEX sign_ins_by_server ON sign_ins (server, owner);
CREATE INDEX sign_ins_by_expiry ON sign_ins (expires_at);

-- Kept until the last access token of the sign-in has expired.
CREATE TABLE ended_sign_ins (id TEXT PRIMARY KEY, expires_at BIGINT NOT NULL);
CREATE INDEX ended_sign_ins_by_expiry ON ended_sign_ins (expires_at);

CREATE TABLE spent (id TEXT PRIMARY KEY, expires_at BIGINT NOT NULL);
CREATE INDEX spent_by_expiry ON spent (expires_at);

CREATE TABLE leases (id TEXT PRIMARY KEY, holder TEXT NOT NULL, expires_at BIGINT NOT NULL);

CREATE TABLE tickets (id TEXT PRIMARY KEY, history TEXT NOT NULL, is_spent BIGINT NOT NULL, expires_at BIGINT NOT NULL);
CREATE INDEX tickets_by_expiry ON tickets (expires_at);
