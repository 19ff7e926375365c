CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    owner TEXT NOT NULL,
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    -- A digest of the four columns above, the tool and the arguments. Spending clears it, so the call can ask anew.
    call_digest TEXT UNIQUE,
    state TEXT NOT NULL,
    -- The next three are sealed.
    request TEXT NOT NULL,
    decision TEXT,
    arguments TEXT NOT NULL,
    size BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX approvals_by_server ON approvals (server, owner, state, expires_at, issuer, subject, size);
CREATE INDEX approvals_by_state ON approvals (state, server, owner, expires_at);
CREATE INDEX approvals_by_expiry ON approvals (expires_at);
