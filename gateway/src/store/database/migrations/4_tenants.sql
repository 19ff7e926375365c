CREATE TABLE tenants (
    id TEXT PRIMARY KEY,
    -- The id in lower case. PostgreSQL's own lower() depends on the locale.
    lower_id TEXT NOT NULL UNIQUE,
    -- Each creation has another, so a later tenant of this id inherits nothing.
    owner TEXT NOT NULL,
    template TEXT NOT NULL,
    -- Every value, secret or not.
    sealed TEXT NOT NULL,
    key_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX tenants_by_template ON tenants (template, id);

CREATE INDEX registrations_by_server ON registrations (server, owner);
