CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
CREATE TABLE revision (value BIGINT NOT NULL);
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
CREATE TABLE ended_sign_ins (id TEXT PRIMARY KEY, expires_at BIGINT NOT NULL);
CREATE INDEX ended_sign_ins_by_expiry ON ended_sign_ins (expires_at);
CREATE TABLE spent (id TEXT PRIMARY KEY, expires_at BIGINT NOT NULL);
CREATE INDEX spent_by_expiry ON spent (expires_at);
CREATE TABLE leases (id TEXT PRIMARY KEY, holder TEXT NOT NULL, expires_at BIGINT NOT NULL);
CREATE TABLE tickets (id TEXT PRIMARY KEY, history TEXT NOT NULL, is_spent BIGINT NOT NULL, expires_at BIGINT NOT NULL);
CREATE INDEX tickets_by_expiry ON tickets (expires_at);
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
CREATE TABLE registrations (
    id TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    owner TEXT NOT NULL,
    sealed TEXT NOT NULL,
    key_id TEXT NOT NULL
);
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
INSERT INTO _sqlx_migrations VALUES (1, 'sign in', '2027-01-05 10:18:33', 1, X'9C90D254CF6052C706D37EE5BB49338748298EE56FB3E7AF935592A98822AB5A3011D5CC9C36A082CE16E53BB920E9EA', 9821657);
INSERT INTO _sqlx_migrations VALUES (2, 'connections', '2027-01-05 10:18:33', 1, X'D4C6A0D8D7B2E058C8D8B590CAE017690996C9E65146B893443667D736A1475581243DAC98E23368BA4109307884E9F5', 644572);
INSERT INTO _sqlx_migrations VALUES (3, 'approvals', '2027-01-05 10:18:33', 1, X'5A4897A49D166BB46103EFC8A3392E925E6E19B5DED6A828A335A85502470127F2DD812628EFA597FFDF359604CD6447', 333878);
INSERT INTO _sqlx_migrations VALUES (4, 'tenants', '2027-01-05 10:18:33', 1, X'C7F2993EFF6F00CC015BA9BD43596A1E5EE9367A1834883DF7D83BA9295284D3219EF240C642D940DDF554F488F9E244', 315221);
INSERT INTO _sqlx_migrations VALUES (5, 'usage and specs', '2027-01-05 10:18:33', 1, X'5C83726C9BAD2B14CAEC9959EA7D846E6F3FE0F26C2DBABC5ED4DED8EF024247DFB1E6173ADEFB66BAF574A95E3C87F9', 610391);
INSERT INTO _sqlx_migrations VALUES (6, 'tasks', '2027-01-05 10:18:33', 1, X'9A211173A115DADA1CC884D18888CB599040D0DCE486471E22AA68E1A59C34C863B005B334CBB3FCB2D3AE9BAA0292C9', 4522428);
INSERT INTO revision VALUES (6);
INSERT INTO changes VALUES (1, 'api_key', 'bdf0884f0c32287f', 1799147914);
INSERT INTO changes VALUES (2, 'block', '{"issuer":"http://127.0.0.1:28471/login","subject":"mallory"}', 1799147914);
INSERT INTO changes VALUES (3, 'tenant', 'acme', 1799147914);
INSERT INTO changes VALUES (4, 'ended_sign_in', 'ef5a1dd0a9f6947c3ff9c63dc39f4030', 1799147914);
INSERT INTO changes VALUES (5, 'connection', '{"server":{"id":"pasted","owner":"files"},"source":"@http://127.0.0.1:28471","issuer":"http://127.0.0.1:28471/login","subject":"ann"}', 1799147914);
INSERT INTO changes VALUES (6, 'connection', '{"server":{"id":"discovered","owner":"files"},"source":"@http://127.0.0.1:28471","issuer":"http://127.0.0.1:28471/login","subject":"ann"}', 1799147914);
INSERT INTO api_keys VALUES ('bdf0884f0c32287f', 'plain', 'files', 'ci', '{"scope":"read"}', '1c4b3c77ee8745bd8abb58fcff1f5f8d0cd30d0941d266cbccc7bbe7d412b43b', 'olga', 1799144314, 1806920314);
INSERT INTO blocks VALUES ('http://127.0.0.1:28471/login', 'mallory', 1799144314);
INSERT INTO sign_ins VALUES ('bf9529eb1ef340c60698120fb1e2587e', 'plain', 'files', 'http://127.0.0.1:28471/login', 'ann', 'QHj6iMqCZylxq2tB-_fG6CUdl2sR9cQE_AyV-KlafgZ9h-llldXg-1wnRdBfPYHxCpryIjazt7LiBh_74A5QLR6sMTj2lixvnYEBsJYqY2tb-DAA8W97L5kn3dzvsC3he8c_hVKJFou-FjQ5WrnzHwokn-gAEMWOs8-ZqkgBAinLGJgmcyN5TcsD6EEa6i1gUtS8oQNZM9u4r9c_gSBnxTlsu6jiQuE-s1QebPQbsPE7_YodfqyoP7mqdkDAAaTSJurg6_P__lihTYfdnXO7BE4hnXUafL9OP-ckIz4OPgR-jYOW6UeiPiDb35Kba__1UWCJJaklt0Ti8b9FEIR_Qm4B8w-MBLjS3bv9wXyWSPiRdc1bEo0jyBAJq7DTy7TOMNm53_7lekx85nYqDDEuf3wfUxTG0B8RJ5_N5ynJARP_Eg8n7_DsEcjx1YcXadH5z2qBMdvuP3H_gMmwWHNmJlMzYjurprnL02gcwDhR7cUkdvZVDFa3X28gxhvOLNn_NMGgt9kGpHoxxLjVNFpyZeaDFV4F-cGDEpe9ccRBF_mm5qRvbcyrGdlnHv7RDXXtoZ7XTPuWw0Yd_L0UgKxrsoeuktSuHFzNiZGx2yJp6UuYYhHKWOhJ4eUkodoL9cocYZwE7nNG3plTeIRL4tWPuv9TplscZHFivX_5CthoMHuE-vu5VGwh98ciYnyakG1OjzSrg6zj5kloaGTxZx6u2BWZauv-yAC-53uaiba2avfVIrDW5WJCfivrASbX55-gYIwZrrzMnYXTyacLEmT-548jfBGMZ7-a-r2TX_8adIcUiR9p6HbcweYJQekX3z1Gfj4_A-QXoY9KLIjXgMmvhnzLRf_QAjqSAib3suwSAs-ENRUYl4KHlLzpToXx2-k1OjbYereurpshPXEusYI_A_xREF3wS-ED6k23MfE-3YTm8d4', 1, 1799144314, 1801736314);
INSERT INTO sign_ins VALUES ('7bb1476fe4c548c47c70b7e05aca1d7f830e111bb7e6f00dfd0712a629b78b2e', '/pages', 'files', 'http://127.0.0.1:28471/login', 'ann', 'u6O0VxDmMrNLoEzSI-_Qz_AKZCjf51sN4eYFyZcG-gLN8Zhlh_fxD-J-1AmvsHtLFDJ8vA7T2N4jHw3Z5WdRIYGds523QV7nBHUP_LoGLlmcdkC0FZWbG-mh4ulcGntLgaaNTnVujZHmdmcYOwP0GgHaRN1uL7MtSo7oFvSsoN7wgGBKTrLfQjh7Qp6KAdvw1Atpv2dJl5Ncj41BNrrpQK7lJAwR_WN8h0l5630fHt3KV4nt3UhqO90oG4GpMJiYZthBJeZWPiT3', 0, 1799144314, 1799145214);
INSERT INTO ended_sign_ins VALUES ('ef5a1dd0a9f6947c3ff9c63dc39f4030', 1799146114);
INSERT INTO spent VALUES ('d1c175f0310e73173d5b0ef5f818df14ad4cca41e993c38abc25ed56391bc167', 1799145514);
INSERT INTO spent VALUES ('c1546042a11097f1f02d67349e326243b826363f1f949254081576f8b7ddd68b', 1799145514);
INSERT INTO spent VALUES ('ee775c50f21d0e91af8f55adf355bcb84dbf486151b44d0e3cfc72182b02d783', 1799145514);
INSERT INTO spent VALUES ('18084df50fe409bec0f4f7f974f81bc24b00ffc9766579f19a3d4bc13030f8d2', 1799145514);
INSERT INTO leases VALUES ('tasks/7d884396fce627636b7d9c8234f6c62f', 'tasks/7d884396fce627636b7d9c8234f6c62f', 1799144322);
INSERT INTO connections VALUES ('00b336d5451ec98f38d89ef4a4afa80411f88fe293bdc20539d36c292fc88561', 'pasted', 'files', '@http://127.0.0.1:28471', 'http://127.0.0.1:28471/login', 'ann', 'JI4y682qZem8P_9B5lm6kcQVm8Y3Wan--jcOGVWPT5Cm89ycgb_bLj8VqV3uhvk6V7DHnTp1oxOlvdYXKnvozs0h94MercaiiIPf2C5a9EqWlrYmjOsa9mzDOEASlhU7uBh5vIBQgCjnkwX-8a-imihadkLWGGKJs9y34JNhbYkvqByA-KgzgZNsaPBV7U4f9jg24447cMdFgDC2z3OX1UulnnP9h7pDXWrYPQdiiIyzXA0KQ4f9vLSZtgmtW04X746OGvh2WVXdHSoRMvp450CE_bUwlTAp_Zl2DfmdeUoGkoyXgw_LUKkM33pdQWg2C655sQL3SPPZsztOuMc', '11c64455', -1474818048790220929, NULL);
INSERT INTO connections VALUES ('4d0c1527c5895fa72070965ed25db2e04c4b9f9e5c9f59387e2312e5d5f42431', 'discovered', 'files', '@http://127.0.0.1:28471', 'http://127.0.0.1:28471/login', 'ann', 'DxorV5gutc3DJEXJka--nX_rOmPSCjyTSyw-VEwpffaLmOlcMHNJFHP9FnpIUpwUKP0nu42P0dbd1lEfMJUA_f0vxw5XkixwVatO5gpnsKl5qb3Hd4IqVQk8ZI34TBOUhvqmnxC7RS1zAeKMMf_ysnP0owLiTGOtezjYIM_qEPZ4WW6UX6JKVlobKAX8FYILhhrRSZJi9g2klEMm137lEQk4CTQ4w_qHjHxUrlboF1qjUs_eBl16KDFmW7I-1EzorWIoE7PHUyAB4oodnx_3fvI_o8frJm_EpSi8eDUXX-I1hfaa69Vti9fXGJ3IrpfPc4K31TjNNgyFS5LzwAM6UhLeTJDwauDt-Md6axdsY23M_P48pccKhWFlniL61HfZn_SK4WDh3osoScdayZ6aSKyFhdWdPd5zmqBg2pYHd-SSWvOIzNfagkswsjpJ3mmg5ASz4vEXlL0iU8XhOGyqi69RBJ5pdSHWM3yWlsiWlJlXzTN-iB3fA2DwXIBd-R6z7NGyeo9Wnd992C-Ax0mvO8sjYtlspcl_EO1j9IYw5v3SHhVC_MQUeGDFz9gnL482kZb88ppsegs4VDA940APsLm0hlmEzTrCWdAY31tXs6KcFKrV7_3MFGu-SR7fr588iAgPAkpGrmF3M4BGbIkF8VarYUKogyxhExk', '11c64455', 8040310536803767417, NULL);
INSERT INTO registrations VALUES ('39005d775d3da06386deb5136a4e98fb518e0438baa74e1aa1742b6d90a80ada', 'discovered', 'files', '6fTi8iaIBoCUFWXR9tO2DFEPiJj1tOrPOQwxS7-Xeyvc6Ec9HW-7GI_N2P_9JvXGxOMRj9GS8yuMNN8CC_dPLbF-YlCb3NZvBJsq4Qy4jzWqL8fFDqjPdV52SAFecmXfkHbZ4IjYcBeQ2rb0Vi9U8QZhWdNRlm7D_8b4eJ65k1SdBfC87jF4QT7xHhpla_tZSbpvV5Yr-BSVdzpTavf4IK8727_9D2Bq9S85OZW18OSwpY2N_Ae4UNyzQNGQcvcxQeEohjA2l8ac1ZJh-Ojnhsh3OPSP1BZKG8TVlsBLBTWfEzGiG-6eArjr0YFr6iNC3kQoB7ZDiXqnwNG27kfH6ZbkLw', '11c64455');
INSERT INTO approvals VALUES ('7dfe4e08b1b40ffd3579f5bff1935ef4', 'approved', 'files', 'http://127.0.0.1:28471/login', 'ann', '69b2d486adbf0c7185ca5e9641d64150ae4764715528032cdc69a50eb38302ea', 'approved', 'Ngady_YwnmuY0YqKqsv-5a_78Fk8cEUyAeehFtJ7avRTDXEMk-BwIXUeOw9wcbh_DZAmLAyyA28QZvcTYxJzm-ji3w1D2ghczJcpuveQWRRlOmtJ9qnDO9avZmcBfSEimvTUbFXGsVjQtz7YDp_xed_A3kB1qAQd-2qIirI84NxY2evTSeBO2i3UcCBa6vELZW9q6cyGhh2nMCRMehOA5aJ1p0dNlmrRJomt6uwDuePa_Y3zpWzT-bHNocgLKyq738xx8ezIA9cVbsADtHveiJl6nB0pPdZ14VSv2Is8PG6DG_7s6hlm9WwEBCAl7RlQWNswVgoLwTSuW0AOP21NRJ-RQ0OPEFzpGFbqsyNHIxL0FkcgilNZVXkuH7dW1xety5rNqvJlzceMBpQ', '6bueIj3Qxf_f19cTdon39FDZmTr_J6iZEbHwk7vyl6N5aiUyNSp21NKVzIkhFrHH3jiv8Wqh3-LiSNb3IE0XqbtBqMGm-Lrp6no22Sn0Saj9bY6CjHAJpvVQ_hXrMgguNTDdZiyvPaQmWRvCAth76lgX8RtUilwaoIrBuTS-8axVFDgpzx2mBEIrq22mhsA2ecAk6N6YjQTSLNGYwgXt8-Esi7KLMbk1PH3AWGvBev2XJQ3LBZ7Kwq6mNnKlhaybImOA8pCo7guK2jW2D0pqUb9y', 'g9qSjSN1C9IdvLt0aYSjOjnpq9M7cAaMfSlGXkVUpZ112yoljKtwmqBQnFngVRMGqvQGu6q2x5L7fVfki5HpeIOsGXD_luul', 495, 1799144314, 1799147914);
INSERT INTO approvals VALUES ('51e26b33b6f691220e5c2d97017123ec', 'approved', 'files', 'http://127.0.0.1:28471/login', 'ann', '2819dcf92081cd7c1eae377c8ff446e25282853de2012e13ef8bdba8f543c204', 'pending', 'CeHd_Lb8UuVJw5OV7dQBddeqArBkqNbMlsJZscn6TFy2dyvWUFBOUjFw6VHanldbxIQ--p3K6-jfVNCunrziERhX84Y7unkhR0wxJB35n19VCrRYg26XVjzYz-5W4jLrsG7jktW-qL57zYnAHOc4GZt3JF3iJIKYDSrTBDb-VRp072vmYd9Vbi1IzuonGDphVHfyAJjpaNQd3ZogyoTkHOqvuK03XJByPzpfdmec502Jn2GX1RMI3qdzWTyc2-m4iXDO79FpzBprNW9z5wqaV6ep5uzyIXhtKEwdcqQ94EudoO6HPkyoihFcjYorDgvhGmoh-dCgOPZ90RY9Cscup_UEwk2xgSKNXqmNIQlTNNAwxpokoiGv6o5I1bk5JZn3DTJTa8Lif4rFOs0', NULL, '6QJvbZ73Clkid56PU1o0OE9b5-5psVhzIjhNEDxI7UOS79lONyPu9FRDyId_psheHt_nBHxyH_1BiG59sWibvxFas7YNvvKm', 495, 1799144314, 1799147914);
INSERT INTO tenants VALUES ('acme', 'acme', 'tenant/7b5d4b036c89cf82173c4308', 'customer', 'KFNbEQmWKE6bPlwwabtSGUocLmvQ5gjtfn9k31eIxoV0rTUw5kk_mD9y15Wla2klMjEZjD9VIgaZbj5fEsna-TS6cLiwR97i4sNxQoewZTReH7qqgke-ZZR1pm1ub1lzseIpSCsLa4hakBPMcJ0vrL3Ux9KeL9qnWdnFJKI', '11c64455', -5949494542364889471, 1799144314, 1799144314);
INSERT INTO usage VALUES ('acme', 'tenant/7b5d4b036c89cf82173c4308', 'caller', 1799143200, 'http://127.0.0.1:28471/login', 'ann', 1, 0);
INSERT INTO usage VALUES ('acme', 'tenant/7b5d4b036c89cf82173c4308', 'tool', 1799143200, '', 'getOrder', 1, 0);
INSERT INTO usage VALUES ('discovered', 'files', 'caller', 1799143200, 'http://127.0.0.1:28471/login', 'ann', 1, 1);
INSERT INTO usage VALUES ('discovered', 'files', 'tool', 1799143200, '', 'connect_account', 1, 1);
INSERT INTO usage VALUES ('pasted', 'files', 'caller', 1799143200, 'http://127.0.0.1:28471/login', 'ann', 1, 1);
INSERT INTO usage VALUES ('pasted', 'files', 'tool', 1799143200, '', 'getOrder', 1, 1);
INSERT INTO usage VALUES ('slow', 'files', 'caller', 1799143200, 'http://127.0.0.1:28471/login', 'ann', 1, 0);
INSERT INTO usage VALUES ('slow', 'files', 'tool', 1799143200, '', 'refundOrder', 1, 0);
INSERT INTO usage_writers VALUES ('2bea0dd2677a7d1c841ab14045e3bc12', 0, 1801736315);
INSERT INTO specs VALUES ('25447d9876bd64b6d9ae53269c4477b9bc00df256f09de727bd621e657e118c0', '', 'files', 'e007c095d4eab4aa14b7bba0b65d42394d19316b1a342aec5002c54de00f0d6b', '11c64455', 16384, 1799144313, 1801736313, 'tqyzscIzZj_jR3WpNXLPQzPwEASEekLWcr_TN8WI_EEp1AN36GhhetOoEgWID2SmVd4jTxE094_OsU--FX6htF5imzajSrLRhCUsLW6GECC6PrKsHQ2Xes2wC9vc8tbTL5EgIGQpIVERBu53S56ptzZoirqgl9UqhkPmsrcDiNklYUPKEORnrbfSE2rcoq5_SyNSvKUrtNJAVHAg');
INSERT INTO tasks VALUES ('72caee59b991121b9ea719443f7ab8f8', 'slow', 'files', 'http://127.0.0.1:28471/login', 'ann', 'completed', '', -2741331267823278936, 456, 1799144314, 1799144315, 1799230715, 'm5SEewvCDaNRwZA9kngKasqlfSFNDZDb86LaHhd3LvmAdb6H_VEhunH2s5ZVipRiNE1hqyTj52IxIxkYJ-lExtc_2DH4BbD1b85I3MzTyOAuK7bl0xyyIVLD3ccJ7g', 'ABfGNsMH2PGgfIrM8OkiHh-RWzVY6IymPubynTTSJ5RNMrQw8-WUeOEa5T8vfiT_9Qz2Yz15ZOI8ZRW-8Tdgis5lG46RB8oZUWXEnnr-wjavuC8NJfDBrgxqCAJ4xA1b6KDXDiGn_CIw1uYN6qQwRNihG6_wj7_exAfirJr3YBPuLULuHliLRVyZuHBsAJHAiNerQ-FoXAkwMzXbqHjQTFI-k8Y_98EofRqbH_NbZeslVA-vUcdEnI-LtrpLdkb25VUr_mnlR2LLnq4BAa6VCHj8sV6mFNBOc2icyxz3oQZgYiyrNp6z7lJSk9922kggdSlUtzuzxQ');
