CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    owner TEXT NOT NULL,
    -- Both are empty on an anonymous server.
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    state TEXT NOT NULL,
    -- The one that runs the call, or has yet to learn that it is cancelled. Otherwise it is empty.
    replica TEXT NOT NULL,
    version BIGINT NOT NULL,
    size BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- Both are sealed.
    summary TEXT NOT NULL,
    content TEXT NOT NULL
);
CREATE INDEX tasks_by_caller ON tasks (server, owner, issuer, subject, state, size) WHERE state <> 'running';
CREATE INDEX tasks_by_replica ON tasks (replica, state);
CREATE INDEX tasks_by_expiry ON tasks (expires_at);
