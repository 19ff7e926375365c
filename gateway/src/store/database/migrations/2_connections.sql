CREATE TABLE connections (
    -- A digest of the next five columns.
    id TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    owner TEXT NOT NULL,
    source TEXT NOT NULL,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    sealed TEXT NOT NULL,
    -- Which key sealed it.
    key_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    -- When the service refused the token of this version, if that cannot be refreshed.
    refused_at BIGINT
);
CREATE INDEX connections_by_person ON connections (issuer, subject);
CREATE INDEX connections_by_server ON connections (server, owner);

-- The client that a source is at the authorization server which its MCP server names.
CREATE TABLE registrations (
    id TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    owner TEXT NOT NULL,
    sealed TEXT NOT NULL,
    key_id TEXT NOT NULL
);
