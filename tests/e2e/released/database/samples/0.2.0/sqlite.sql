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
INSERT INTO _sqlx_migrations VALUES (1, 'sign in', '2027-01-05 17:50:30', 1, X'9C90D254CF6052C706D37EE5BB49338748298EE56FB3E7AF935592A98822AB5A3011D5CC9C36A082CE16E53BB920E9EA', 2031502);
INSERT INTO _sqlx_migrations VALUES (2, 'connections', '2027-01-05 17:50:30', 1, X'D4C6A0D8D7B2E058C8D8B590CAE017690996C9E65146B893443667D736A1475581243DAC98E23368BA4109307884E9F5', 756869);
INSERT INTO _sqlx_migrations VALUES (3, 'approvals', '2027-01-05 17:50:30', 1, X'5A4897A49D166BB46103EFC8A3392E925E6E19B5DED6A828A335A85502470127F2DD812628EFA597FFDF359604CD6447', 619975);
INSERT INTO _sqlx_migrations VALUES (4, 'tenants', '2027-01-05 17:50:30', 1, X'C7F2993EFF6F00CC015BA9BD43596A1E5EE9367A1834883DF7D83BA9295284D3219EF240C642D940DDF554F488F9E244', 692463);
INSERT INTO _sqlx_migrations VALUES (5, 'usage and specs', '2027-01-05 17:50:30', 1, X'5C83726C9BAD2B14CAEC9959EA7D846E6F3FE0F26C2DBABC5ED4DED8EF024247DFB1E6173ADEFB66BAF574A95E3C87F9', 1082135);
INSERT INTO _sqlx_migrations VALUES (6, 'tasks', '2027-01-05 17:50:30', 1, X'9A211173A115DADA1CC884D18888CB599040D0DCE486471E22AA68E1A59C34C863B005B334CBB3FCB2D3AE9BAA0292C9', 715688);
INSERT INTO revision VALUES (6);
INSERT INTO changes VALUES (1, 'api_key', 'b8568aee5f354e3e', 1799175030);
INSERT INTO changes VALUES (2, 'block', '{"issuer":"http://127.0.0.1:28471/login","subject":"mallory"}', 1799175030);
INSERT INTO changes VALUES (3, 'tenant', 'acme', 1799175030);
INSERT INTO changes VALUES (4, 'ended_sign_in', '8b3dca9be961f2ab2521a2334fe99866', 1799175031);
INSERT INTO changes VALUES (5, 'connection', '{"server":{"id":"pasted","owner":"files"},"source":"@http://127.0.0.1:28471","issuer":"http://127.0.0.1:28471/login","subject":"ann"}', 1799175031);
INSERT INTO changes VALUES (6, 'connection', '{"server":{"id":"discovered","owner":"files"},"source":"@http://127.0.0.1:28471","issuer":"http://127.0.0.1:28471/login","subject":"ann"}', 1799175031);
INSERT INTO api_keys VALUES ('b8568aee5f354e3e', 'plain', 'files', 'ci', '{"scope":"read"}', 'ccbf7bf20dea2fd68f1eff7781efb97cd68df29fd8dc1fc13809fe6175efd25c', 'olga', 1799171430, 1806947430);
INSERT INTO blocks VALUES ('http://127.0.0.1:28471/login', 'mallory', 1799171430);
INSERT INTO sign_ins VALUES ('377fab1be0d80346a02558ca6eb6026c', 'plain', 'files', 'http://127.0.0.1:28471/login', 'ann', 'x4SoQ4TuLIhZR-3s1sq2fP67HzdBA0O9XM6Uvwkh_tqjKiBWKNqmg3-pCsILIPfPQSa5JQ9FVR3GiBRWWwVbe8lhniPj193qg9rz21UuM46B2l-8iyt3UP07Yp7AjuTdoLRLq-mnUJfN-uL1T6lrJ93n2uNDWUMiulIzYd5bnjcRNQWMopVhmxdtSyUABo7vAUrLS7T0IUnKRBqpax10IkmDUjK8bf3P_4DCfT1nvwDIM_-49GODhec91kRum9hkzz3C65l_i_URpxpZOlpQNK0bAGgGT6hqjTpMBuOYS0pV4OLLWSw5Bc5tMHTjV8Pb8ogj4jDsrHR7jb4G1KHrapg3gaMPjVURow31_ZIv8YsAKAyyFtpaSzxjC4D9x6CKBsFG9pZuuxufATYLzxYHc4FrJd9ACVemxakrRgKyBK5wPn6W9YnCVm6nY53DPu2v2mMIEBWzySLJPjVCl6enCdpQuPutxuAY7Oqjgg_JuJSOLF09op857Rra2wtBn4dwwfzBIAD22xyBf0P9S1Nr6jJDrpZqpneXynrNUhgept8GjOdYjj0OD1UH-PJ9B3MniTvdum7dl0Zh5E1eUi9JyoLzAijd5itGjqYzOk8aGHnMSbcq9goYjBp0t11MzGlnPEDLfQKu0auKtJbMdtkEWsWd-MDrd8bR2xLgqcaeZoGNyALKsYiVrhiaI5bYWKRg--OZsYpFjbWSSjZfmRjt0o3AD588dkB4ni8yih_33lcJzIHnm934DRXMn4ZxYCEs_bgPh_OB9FuX8pc0KBmizB01t1q9XiulAE3GHFAVoIlgDbSHhsC9LL8zpV0-p9voCYhjiDJZxYHDGt_Q7aYXb9AW_DFEo_vDI_TiqKxglU4lDlXekemaRghESjU-AFI_GNGSnpLYCtiJPO6tXb4mp982MbFGPdfnbgdHI1xpgeDDcHs', 1, 1799171430, 1801763430);
INSERT INTO sign_ins VALUES ('00f886a2d5168ca5467905897caa50cfe202f9e9674888f38fbf1619676f069f', '/pages', 'files', 'http://127.0.0.1:28471/login', 'ann', '-pzaclJbrbYBYBKhg2JOMsxVaaM5nED7HuHfKIsjOutQKB8Sh-h8y5-FxdjoE6BGCvzxeRZ1shTlYi6OSkKuQldbXWFjz9EjUvaFGC_XyZ0SXvQ_dSxUhuzwMiqq3_yfqM5RN6SSdhL1PITAyO8x6BfggLiC-dzTJWZf0zIMDh8P29Ba3vmuCd12Ou8BAAqgrrNrkMtGrmiHgTrQRiz4RHRVnVYDXYnhJ2os0HdA_GQ7z_jUFX_cOkeGhzsSPAmtdKX4TswooiC2', 0, 1799171431, 1799172331);
INSERT INTO ended_sign_ins VALUES ('8b3dca9be961f2ab2521a2334fe99866', 1799173231);
INSERT INTO spent VALUES ('357bf3344135268949fca64841eee6652d211c3130cfd4f4378cce3028a89584', 1799172630);
INSERT INTO spent VALUES ('13714b989ede5873e857d88deebdff2c5b840440e1f1e9d39a28d4e65ff5f923', 1799172631);
INSERT INTO spent VALUES ('f1cd74307b4c6c23b64e6950615016bf8f18784cd583fa5cc7b7fc2b8b90fae3', 1799172631);
INSERT INTO spent VALUES ('f6716f5536b9a2aed5618bae9e7a2bbf3b1b34a61f6d33181e26d98e6b096ff9', 1799172631);
INSERT INTO leases VALUES ('tasks/6931d0425e19f7971d7e3b88f3db6bfa', 'tasks/6931d0425e19f7971d7e3b88f3db6bfa', 1799171439);
INSERT INTO connections VALUES ('00b336d5451ec98f38d89ef4a4afa80411f88fe293bdc20539d36c292fc88561', 'pasted', 'files', '@http://127.0.0.1:28471', 'http://127.0.0.1:28471/login', 'ann', 'AA7_0gTweifWCwPDRY-TOm--ZfoTUSpIPqYLF9WPIrjQa0Zsee_4GGcDIrkpr91p77fD79QiWfsMUtHf2aqcHNcVFSZ1jc192ltwQW_u88F8f5qwCUKkwL2DGhyokC2oDu5rFfP1P0HBB2zMBXOU-LRCGmRfiiT_fAW0JZ_t6U46kDpSLx5r4YE8iQ-ap12OrCf2vt2Ua4a2zMoJoq-gJl-eETyMLuwkMza_mapMUihXdmbams9D0SJU4dGR9bjwBuP6EyX_WQyhVz3tIsNB_G-uq69SrjWwXJc8e5haB4YrOllculmEOWKgBk5WT0CVu9UN3G_BKi_oaBzD97A', '11c64455', 1951972873908435521, NULL);
INSERT INTO connections VALUES ('4d0c1527c5895fa72070965ed25db2e04c4b9f9e5c9f59387e2312e5d5f42431', 'discovered', 'files', '@http://127.0.0.1:28471', 'http://127.0.0.1:28471/login', 'ann', 'jfpz6k6IG5iirOydTNKVYH_AFxBCL7NZsa5dMQuaQCd8SHuOYZAPRPIlOZBQfqejaV44G-EMgEaKEiirBBpBF7YDY9h6RAb8bQ0h4URfY5-Y00yxNKS-EkgEQQYs_Hmp_rwGYHQvhCGktKYbb0Ln3b_OZSwY-TOZwXUQebxuFd20CHEfUDHcCRZ2X5pug9bLtfW9QxibtjD5kXcgQFaL-P9WD2fNihMGKmfP5G-RizVTFiDJg5MA83AiEZr9E1jc_NCfqr79onHRFjL_C583Xc58B74IN30XLB9yJqXgo0Dg_K8yNA47oKpYc_aqMzZ5u-k-souKLy90nkDY3R7qJRqy1pna8cTKczHWZQJv2w3Wt9G5ZATVBdCVRmhhPCHy0a55hg1x7anHmkwJQI6yZobrh0WpYeUgmGn4_tQRIG6Z91L-lBMwYSzAP8xGTa5pN5zm-wEGrj6yeYOrNe64eOuR_Eck31e_6tc23MWoESNy0uYQfS9BjH-5_jKi841Wawvf5yBwMCabQQrj7n8hcgAVOpxURuyl01PvFlLkRl9UAJWDI5iQQiFaqzkqINBkbpbyFYJ1bGRLbMHU0O3rD40rv63X5hozae68eurxh4BeNLawv2fVjxKdwc5hxya4mSjB_ab8wEFiFf0t-KbBbH6qFZv9tx7XZdI', '11c64455', 6877614130567357051, NULL);
INSERT INTO registrations VALUES ('39005d775d3da06386deb5136a4e98fb518e0438baa74e1aa1742b6d90a80ada', 'discovered', 'files', '-HSJP7PCd-JxXTDsZ31Lyf2K-AqnQ_5923Kjx70nn_-pKdf2UgU9rIKk-mSBJ6yW-sRQHastmKeHBLej8UD_0MMDUwuHtRSSfDTWFv7nMUZ6epp5E9LpVj2XHWtiXSGnpZgr1hqlYPx0ktCUJAlV2VPexZNcNYhPLxvHze1FLPFAdxEAqrxd11cnHHc4hH0msm5o9Ez6mWBerBRPnTJ6t978hHxtVsJls6jaCF1XP5tIC4R1WeBXkzrcSej35YLI0X-vsCKqri3Ui2qt_YtxeAbJDNhLWPBQGcHTXxl8LgtCBtWqOSsSzFpLcAGbMpnj5X749x7kS7DFZk6fqYFdiU44ag', '11c64455');
INSERT INTO approvals VALUES ('7a0611d813e08df78ba8c865ee112a66', 'approved', 'files', 'http://127.0.0.1:28471/login', 'ann', '69b2d486adbf0c7185ca5e9641d64150ae4764715528032cdc69a50eb38302ea', 'approved', 'BtmmMPx-0JWfk9gWxtkoi067ZG-5av4aWfs301PUTqRujlqvj3bNpgxM37d5kRBsEvl3BeL4HFwGm7ug5dXAfKshgRNMuevfBhNs0HZkzmuCa92M1etcepuvTKdgSQEoOoZRvKYWSvvLpnYNght3UYnG_UK5uCjD7vkIXui4BskbP-XFOejmfiyi5qwF7VVvLeGoJ96-HGxC_KR-Zv5RuShYXYD3w14eZpzo60oiXFciczOXKNS7aZR8Lsl5FFlcwN9-a5arKGsuccSm6eEz0-aVSnSusH-0LOsIbaqZOf7N3y5TWaq9K49pioRMlSDjkI6uneUEPJBMIjt8PTLUZOsJJuUl_Enqx_19WtwlEh3eMR_7HUSy8-yA52d_ks02xBSqcCg7CjPWG6U', 'buWMlJnAKYFMhO2SUQdr4l9K6a12qgunoAmk4r_lbqQ2ERA-UVtTCAEFU8HKOhkypOQ_p_Q33TskwlBqcKQ1eWexVLrOHLhWZWHgB3yQeCtQqdsmVTlgt4aeLhcjMRtOcXvdPAkHqNzzyeb1OXTsDhObzheFGnX0-ENCcqGKVv4QgOO31kSCuGMBURG89-onwUKFv6WAFMQqFF6Qwz6lsTdm52IWzoIZOcQJU3GLfq4CKJjxvWP_3UOd4lhS-VMsNmO46IfSO0rexbg3gnsrMDz8', 'a-DqfCAzi37TWl6j7ViwvIJrM94rj2PdnKKlXKhFBAE0yBEOS_D4w--GSHbenqL4dtC_Zo0SKI94sg3r56DgkwOhLIdFDL-u', 495, 1799171431, 1799175031);
INSERT INTO approvals VALUES ('9af7979602861379c728db923b5348b9', 'approved', 'files', 'http://127.0.0.1:28471/login', 'ann', '2819dcf92081cd7c1eae377c8ff446e25282853de2012e13ef8bdba8f543c204', 'pending', 'A1JSJ2WsWD-BCMVpxgGh1Y5Q1WUPFaxaWVqMJdyp_WydyVnmJcTIAZ9DDMQTc7y4GrTFJvlhks0KU7ARgaqWFokDUqgdtsPC3AktTJCIBzz4rB3zeGA_FNznv_gizL0r9BcdGDmA74RB03rKS-F2NVn-RBwPd0Xhq3yMIGSz2Ac2mByxEaMogZijMT2ETQv-RRL9-K5ZXs3Kaw2PuNXAHC1HrSVNBt9rp7rZztgG1oML6PtEb5A7wUyhs-wERyCjx2zMgBdXOZ041OyaGsk6AY8Jj2AaBa8xXeLMNomMK3HrcIfg6NYhvjEdGw7p205efh4DuaPqlR6EmMTQDPz1TepiZCr3sZEc0v0sysjv6xQv6dLuLzBXcND2k-7eVy2Zuy-MCFTdhAb4S_M', NULL, 'OL4OyvXC0GY9KcSM_qJONFqYFOBBeWnyO0sAThBg4Px6em9v0qPoikWPOFasLNwJSMZ_XGkgDs8UkxW_sr9BJxO1PX0qZRvD', 495, 1799171431, 1799175031);
INSERT INTO tenants VALUES ('acme', 'acme', 'tenant/8e1498e6b99e3f2041d128a9', 'customer', 'BscQ38S86lRo6Es8vBU9wC8djWyZXxRP7PWmLv2we0ArPWz6RZV3y6RsoD3sVi1s_qNCQp0ilKe-szKIrYjc4GWKDD3Q8sS6CPatQWxBJg7e56UZ3iXbdv-t5yvpgupf5YqCVR5reyk2cBSlCJpUNdKJpEFekeByKXvQbh0', '11c64455', 3995201827678215089, 1799171430, 1799171430);
INSERT INTO usage VALUES ('acme', 'tenant/8e1498e6b99e3f2041d128a9', 'caller', 1799168400, 'http://127.0.0.1:28471/login', 'ann', 1, 0);
INSERT INTO usage VALUES ('acme', 'tenant/8e1498e6b99e3f2041d128a9', 'tool', 1799168400, '', 'getOrder', 1, 0);
INSERT INTO usage VALUES ('discovered', 'files', 'caller', 1799168400, 'http://127.0.0.1:28471/login', 'ann', 1, 1);
INSERT INTO usage VALUES ('discovered', 'files', 'tool', 1799168400, '', 'connect_account', 1, 1);
INSERT INTO usage VALUES ('pasted', 'files', 'caller', 1799168400, 'http://127.0.0.1:28471/login', 'ann', 1, 1);
INSERT INTO usage VALUES ('pasted', 'files', 'tool', 1799168400, '', 'getOrder', 1, 1);
INSERT INTO usage VALUES ('slow', 'files', 'caller', 1799168400, 'http://127.0.0.1:28471/login', 'ann', 1, 0);
INSERT INTO usage VALUES ('slow', 'files', 'tool', 1799168400, '', 'refundOrder', 1, 0);
INSERT INTO usage_writers VALUES ('b0d06198907f4f02b38e28c4d8363036', 0, 1801763432);
INSERT INTO specs VALUES ('25447d9876bd64b6d9ae53269c4477b9bc00df256f09de727bd621e657e118c0', '', 'files', 'e007c095d4eab4aa14b7bba0b65d42394d19316b1a342aec5002c54de00f0d6b', '11c64455', 16384, 1799171430, 1801763430, 'nL38A9RPfKXunhBjKNMMEwLqBS3XwhaRxwFtqvOM5Kygrmk34MbkNm8IMoU5q4CGSh23YaYrjbMwl7kAQIZclsFekeAWwuKLclZkPtYe1MGm4CCPZG1fldyYvISRQQef1389NzYkDVAZbf9BPFdAb6wpK18VQGzMufl3UXi5R3oJTsEZl8tbhLpDJHqn24GEIjo2ET47hXetqUap');
INSERT INTO tasks VALUES ('7aba64f54361127184d149b0fb86ad68', 'slow', 'files', 'http://127.0.0.1:28471/login', 'ann', 'completed', '', 2655224846477319003, 556, 1799171431, 1799171432, 1799257832, 'i4AJHjTteNxzazn7Y1QxGAaZzaFf0KnkXgohd2hVjdQqq6Uf2rjNQEL_y78suHG1U1uAIgT1gf38qgOkFfhLsnwxEv-fSqiXj5N82SIZhiJZjziLKHOxwQ9ERJyqDuHUP2Jr3ZOKxtmhAY5INsfCV5p6JdgpZmVSHuvDSKOoQn4Q0JX-2bNoYDn6bmNfMrm-NeXv7zBYkVJEu-JrqDfs3Pms8KeK7Qmc6w', 'mqJPCBetoMY28u7d04FtchMKJnlk_24GjCb-h2-CaravNoRYRfyu_4hRLs5YdFDgSQaKyILu-YPwYfIrMx_J-_QzXp9sY8Ez7rULYKqvq3THVjuZoIUcNQteMCGM6kmu1If82Xf2DpExAVExESH-hM8lNA8IUFAtDEeLY_78FzsfM4xRch9WCJovUBr7jI28l4qFOCNcDzsFtb35QP-KhdH41DZGJ7iQbRFznUy0lViksgVPd8iMNCo-xNdldwtqiY37FHKOH_pF-6e7uk7gmgelucG0rRYuR73Bgcx-209mj_VFymm7PAiYBB34OhaRkDhn6WzexQ');
