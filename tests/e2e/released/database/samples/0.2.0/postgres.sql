CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.api_keys (
    id text NOT NULL,
    server text NOT NULL,
    owner text NOT NULL,
    subject text NOT NULL,
    claims text NOT NULL,
    digest text NOT NULL,
    created_by text,
    created_at bigint NOT NULL,
    expires_at bigint
);
CREATE TABLE public.approvals (
    id text NOT NULL,
    server text NOT NULL,
    owner text NOT NULL,
    issuer text NOT NULL,
    subject text NOT NULL,
    call_digest text,
    state text NOT NULL,
    request text NOT NULL,
    decision text,
    arguments text NOT NULL,
    size bigint NOT NULL,
    created_at bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.blocks (
    issuer text NOT NULL,
    subject text NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE public.changes (
    revision bigint NOT NULL,
    topic text NOT NULL,
    id text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.connections (
    id text NOT NULL,
    server text NOT NULL,
    owner text NOT NULL,
    source text NOT NULL,
    issuer text NOT NULL,
    subject text NOT NULL,
    sealed text NOT NULL,
    key_id text NOT NULL,
    version bigint NOT NULL,
    refused_at bigint
);
CREATE TABLE public.ended_sign_ins (
    id text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.leases (
    id text NOT NULL,
    holder text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.registrations (
    id text NOT NULL,
    server text NOT NULL,
    owner text NOT NULL,
    sealed text NOT NULL,
    key_id text NOT NULL
);
CREATE TABLE public.revision (
    value bigint NOT NULL
);
CREATE TABLE public.sign_ins (
    id text NOT NULL,
    server text NOT NULL,
    owner text NOT NULL,
    issuer text NOT NULL,
    subject text NOT NULL,
    sealed text NOT NULL,
    version bigint NOT NULL,
    created_at bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.specs (
    id text NOT NULL,
    server text NOT NULL,
    owner text NOT NULL,
    digest text NOT NULL,
    key_id text NOT NULL,
    size bigint NOT NULL,
    fetched_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    sealed text NOT NULL
);
CREATE TABLE public.spent (
    id text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.tasks (
    id text NOT NULL,
    server text NOT NULL,
    owner text NOT NULL,
    issuer text NOT NULL,
    subject text NOT NULL,
    state text NOT NULL,
    replica text NOT NULL,
    version bigint NOT NULL,
    size bigint NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    summary text NOT NULL,
    content text NOT NULL
);
CREATE TABLE public.tenants (
    id text NOT NULL,
    lower_id text NOT NULL,
    owner text NOT NULL,
    template text NOT NULL,
    sealed text NOT NULL,
    key_id text NOT NULL,
    version bigint NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL
);
CREATE TABLE public.tickets (
    id text NOT NULL,
    history text NOT NULL,
    is_spent bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.usage (
    server text NOT NULL,
    owner text NOT NULL,
    kind text NOT NULL,
    hour bigint NOT NULL,
    issuer text NOT NULL,
    name text NOT NULL,
    calls bigint NOT NULL,
    errors bigint NOT NULL
);
CREATE TABLE public.usage_writers (
    id text NOT NULL,
    batch bigint NOT NULL,
    expires_at bigint NOT NULL
);
INSERT INTO public._sqlx_migrations VALUES (1, 'sign in', '2027-01-05 17:50:34.357378+00', true, '\x9c90d254cf6052c706d37ee5bb49338748298ee56fb3e7af935592a98822ab5a3011d5cc9c36a082ce16e53bb920e9ea', 97643770);
INSERT INTO public._sqlx_migrations VALUES (2, 'connections', '2027-01-05 17:50:34.458928+00', true, '\xd4c6a0d8d7b2e058c8d8b590cae017690996c9e65146b893443667d736a1475581243dac98e23368ba4109307884e9f5', 27626546);
INSERT INTO public._sqlx_migrations VALUES (3, 'approvals', '2027-01-05 17:50:34.487653+00', true, '\x5a4897a49d166bb46103efc8a3392e925e6e19b5ded6a828a335a85502470127f2dd812628efa597ffdf359604cd6447', 31588488);
INSERT INTO public._sqlx_migrations VALUES (4, 'tenants', '2027-01-05 17:50:34.520315+00', true, '\xc7f2993eff6f00cc015ba9bd43596a1e5ee9367a1834883df7d83ba9295284d3219ef240c642d940ddf554f488f9e244', 18685985);
INSERT INTO public._sqlx_migrations VALUES (5, 'usage and specs', '2027-01-05 17:50:34.543023+00', true, '\x5c83726c9bad2b14caec9959ea7d846e6f3fe0f26c2dbabc5ed4ded8ef024247dfb1e6173adefb66baf574a95e3c87f9', 45490574);
INSERT INTO public._sqlx_migrations VALUES (6, 'tasks', '2027-01-05 17:50:34.591136+00', true, '\x9a211173a115dada1cc884d18888cb599040d0dce486471e22aa68e1a59c34c863b005b334cbb3fcb2d3ae9baa0292c9', 23395813);
INSERT INTO public.api_keys VALUES ('a8c99cf8358346ff', 'plain', 'files', 'ci', '{"scope":"read"}', '47b3a3b09e7fd29af61f071bffe385ab7290c4fdfef67a16d5d316bdd5838a7f', 'olga', 1799171434, 1806947434);
INSERT INTO public.approvals VALUES ('734c503a46d5a685221da186b15a4e81', 'approved', 'files', 'http://127.0.0.1:28471/login', 'ann', '69b2d486adbf0c7185ca5e9641d64150ae4764715528032cdc69a50eb38302ea', 'approved', '27aMQ26hunCCnhinMueSEl_R8fDmv6ZiA67CZvQmIzKeTztiDODMQWRJRwBFcGAhG1a8Rh8800HqIghTxew0aiOsHJZubfbnRt2S6JveaCV0fDlN6q4UvU8xUoNG6NWZkIBqNQCdS0l1ZbjDy2DBCVIIfNcm8KV-Z_IhK7bFBYYZy5AAzryfHq45_kLg8PgNeVh7QzvpDr9B1oehgjixXt5ItcuC2pT2N3HX62z7bsLVzbHpZRhP7JMhUkpU7PMxqFtQRzvyJ12kESdYe5wsQ3yYSVhM5Y7ohN-Uq1Be4dWjnu1Vyk31bB135ZO1WrwbgNNlNLcgDvvwzs7uRH-rP98W20MFfCaNTWhgD19UENZweBEINAyQfzjzOJzMzdct3WQHgtkFhAUA8MY', '8RNIgpuqE5HHqwMwUk3vye7yKAj6_348Ht-Xah2GLqKllfTwtI_vdT1nvUx2Ed_hchrOcvoRihqPFhYpjhcb9SmYzAtbsQPn-IILZ6grDUsZ2lkD-hD654JPxuNDjKAUxJ8CQKtPbhmKmvpby_t94FYYxWC3p5zRns_5-TUVwcZGN_U4ZPgNHstiurCCX-yP_QRt0W9_Aaj3ECcGGYSmt7-wN_NbvGm1UOT_DRXkXanXmns3JcVKzNpg9s7BaBuw4SdoE6pMrLhcNLmv0iPEXeGF', 'ubY5LOi0uMvsQpZ1jZXla5nbTBKJvrxF-kfNYR8C4jAKwiomc8GN-e0WfS0HCUHKR9uS5_SP5OA1teWvZACeqOYjU9omkXw-', 495, 1799171434, 1799175034);
INSERT INTO public.approvals VALUES ('2f7859ba877a992f9fc9165a9a02ba7b', 'approved', 'files', 'http://127.0.0.1:28471/login', 'ann', '2819dcf92081cd7c1eae377c8ff446e25282853de2012e13ef8bdba8f543c204', 'pending', 'jQPQQ07L8chUcdxifV1U7TtLBtGvx7y6QFdUv_wEBPRsr2JDUMiTD8NRTkpWeY9ZJqrSmki_GVXd9XG39ULrCV_biQN1TcRc-FfKasFSSkcT-q886PN23dBJT20HG7q-cpRp1Jzpu7UFnbIecHXcAzaxuT1ue41XTTDao1NDrFEwuSCSAczz1Ft4Qb4vXNV2QIEsf7L8PwkvgIKycZ0FGyYTWrJeQ1Tlksc6Zupf0KdS0XOzgq5YmL9FkdxNy0jy2kNKBfjnPDGoyVzWVmTPIf79FIw2sLf_QQq1pJRX9K7ZHSlQ-D4LT1CCQLsjvYy9ovwjhmvkHXP8j4f_76UB5V7JoQKBq170CZ7I58eZKxeKuSqf7ew1-EZVA0qDRVDoR6gdc0cTn3_fG50', NULL, 'TVUFe5Lr_Es365oq2qDL0XU2n--VnCPEyUdJ8wtApbVXW40UOzF3uYLwjIU2aMtDslHc0MZwonAZ7dMOFJiCw1nPaimg83Nd', 495, 1799171435, 1799175035);
INSERT INTO public.blocks VALUES ('http://127.0.0.1:28471/login', 'mallory', 1799171434);
INSERT INTO public.changes VALUES (1, 'api_key', 'a8c99cf8358346ff', 1799175034);
INSERT INTO public.changes VALUES (2, 'block', '{"issuer":"http://127.0.0.1:28471/login","subject":"mallory"}', 1799175034);
INSERT INTO public.changes VALUES (3, 'tenant', 'acme', 1799175034);
INSERT INTO public.changes VALUES (4, 'ended_sign_in', '4955cb2a67b617c286f40ea4f0319db9', 1799175034);
INSERT INTO public.changes VALUES (5, 'connection', '{"server":{"id":"pasted","owner":"files"},"source":"@http://127.0.0.1:28471","issuer":"http://127.0.0.1:28471/login","subject":"ann"}', 1799175034);
INSERT INTO public.changes VALUES (6, 'connection', '{"server":{"id":"discovered","owner":"files"},"source":"@http://127.0.0.1:28471","issuer":"http://127.0.0.1:28471/login","subject":"ann"}', 1799175034);
INSERT INTO public.connections VALUES ('00b336d5451ec98f38d89ef4a4afa80411f88fe293bdc20539d36c292fc88561', 'pasted', 'files', '@http://127.0.0.1:28471', 'http://127.0.0.1:28471/login', 'ann', 'IA6eotRoZiRiRf7XezKw4G3fNEZ0wZ0JO4s4BlX-hnTdb9lwA8K5jPeHS4etTZ4LwW_K_NzuB9RdOMTxbg2RUKW7uNnRK-Smsj-ttkqA5kiW7xREfXjFysRM5TsoeZBEnEYA-RYTSfQqpvNgXz1rYSxP-X8hJX3aG73gmMAploAGg1_yXw_VMrMI7Zx649QnhORbUe5qjEbZ9HBryTiqN7bWRIVSkDqG87_kyz_DpAE5qZiDIewmrOVc2229bMSh_kEBMI7cUJZ5YvcPrj-a53meioInJDUYFTb2ACpD_etjJROZEQ7o_fnkQpBQR8R8QCfAALwEFLG9HIR-bYyo', '11c64455', -1502495825260331208, NULL);
INSERT INTO public.connections VALUES ('4d0c1527c5895fa72070965ed25db2e04c4b9f9e5c9f59387e2312e5d5f42431', 'discovered', 'files', '@http://127.0.0.1:28471', 'http://127.0.0.1:28471/login', 'ann', 'jCSuvOEBVYqE72GXpw5fTAR-7XyaqatVohvjQhgE_BysPvFOr-Op3bl9Oem9plO6Ff9OgluivQSJcLZsu5g9TPJm2l82wZg_UfkR_bk1HfZtE3qz7SOBbCS-sokBOTnZelksWuU40HxFYnkuwtHxjelxIzaKJmBuxmZS2PTJF_tgqSsbvpANUVrQnDTzwzJKDcYJkqv8hQ3gVKU3oEBcRo1NjHPBCwbr0izORnvmUYCoP3rVX1lYBIM6Q2DAajaR3z3uD-Fn8BSePluDfQ3BUFvOuQA5VjbgKAeUkH8-ZfSNDgWMcGwhcWnbFM8WBKi6NTJ39acs22WVCrpLJV8SmPlcmS2_8E2rh4Pjqrllx4xzlvvG51EnI6G6UHkSBzrz7bkgwYkmx_YkoASlkI_crgSwTzah9mPk7bHHOEfUrHNkljldbUSfhruPRa8osas_7CRccKtlGYu7LnjG3JLgKIFA4XPEblBjZ0fs3CrmueQDOdy0kB4Yg5j7AcCvnNRpgnTT_rEDkjHpiwy3w127pl_P-Oa0xiVfZ_FwcDBv8JcN1BcoebQxt661nmedjqAiWADz26m9d5eykcjafUC3TbfYseaXemc3srS9nw05Khvjbb0Nw6q3W6lXi4IgGzlHwovE19kODn_CA5QUQQQFqGwvU11xNxr7rQ', '11c64455', 4285475077980272184, NULL);
INSERT INTO public.ended_sign_ins VALUES ('4955cb2a67b617c286f40ea4f0319db9', 1799173234);
INSERT INTO public.leases VALUES ('tasks/c2abcfcb0481764d9a38f38ad6733c8a', 'tasks/c2abcfcb0481764d9a38f38ad6733c8a', 1799171443);
INSERT INTO public.registrations VALUES ('39005d775d3da06386deb5136a4e98fb518e0438baa74e1aa1742b6d90a80ada', 'discovered', 'files', 'BC2q6Z8lDjhhVJnC_Y-bseMf4FNsMvZ_fMKnfkzWv-sprT9lDgo2Nop3JsxS2nIVwVF5DbdIAzoFk7KVyawIUx9q5NWisUA0oFcI5G7gfK6uBkBlGuoRf3YXr5Xo9pn-gjsBkt4GX5jL-DJBWh7bUWA5QOyj_hQkYXhYr_Y81mStyPUkHzmkoBjaX6kwZGwMLc6WjpOnVzI6J9WIraxuO8hCYtqD0T__HiIYvk6pQiltgnSl4Ypu1PtiHODs5uyGs4AnAra6Swadv_ItPXrKp6bD1abkkgjSoasnNj32mQmblbAamt8I9LPtvqhZhs1wYwVbthE8diKC4l32IFK9tlRmYA', '11c64455');
INSERT INTO public.revision VALUES (6);
INSERT INTO public.sign_ins VALUES ('c0978a80d3856cb64c3c3e25663cc94e', 'plain', 'files', 'http://127.0.0.1:28471/login', 'ann', 'kAmPJEuK9TUidZh9i5059n_7tYkd_p9ZIHv9jPoYPCriZLvNKxaFUQJ8dVAH7EpTug7TzSuWupBJU9Dg5wJbUtWvHZjqspr-KTLjgHg3QgZ8RPa7M7Jdm7hmBqRgmhdi-JVUf1We-EmenFY3KjhD_JOYHDutK0syKkxALa57CzjX1iMIzEcuIBEH3ILIvh3iOTuV99KoSGd96krr9Vv1YpVO3IKX1dx7buvbiC4dUBwhIslQKcxdTlMf0cTH-Vy16NGywAZDVDhrPRgI9hA4X42sp7PnNnaOg06IPUhpKPgBPPL9HW6IlaETNv4LH2FWQZb1wxiSS17aGu3t45Cf9_MvtGl4JMI5OuW529QgOO-z0VZzSNZiPHuHyHpCav1KVbmCRz40VDhaHdB2xwnwF0DN_6Nm-WLY8W8dOL42vqfWmVAzrz_nAG37xGufOp1Ygrd8nLk9mjFXr9J70BKK4d_YwO4HDuZDXIiMfktr5wxIY7U7xRBlBokPCF3G5MmGlag4xbe6PmHLWm82qkHyXHThx6oRD3SCVGp64DQxxNEi_SwWFl_icl_6tAByUsqOjC3sZwN7U34q_mrBQlxD5y-ETSO8_3UzsMItYuT5hIH9VTlna_3hJoOL8LLlkAM_qBdKT9IbK1WG50ZPB71PUHMbFpfq6MtIORX7K-6V5rupXrsDGZ6iBZWUJBWi4lz5uq3GjTSMGMGiCPkSxzVsDr_xwAmvNhsSQrJQizFND62rfR5yy4ImN8vr9OCHT_g7MQnPkcTvAsGBCxPxndFaId2BJLGtpwvg-vj3seibJhyyqfuY-zSmi3Gn1Mkas-O2uqLbcZGHYNl6xwdXJLk09caH-YocpDEHGHZTGXlOvohGxe2wgFe5MdWlv7EbH8KyJ_d1J6FySP35A5pt9BwsftHl2nKVLtAp5rc1BjCD-3lzzt0', 1, 1799171434, 1801763434);
INSERT INTO public.sign_ins VALUES ('5824c6f24718eeaf412024da20b8da3a15d9f21371b9c6c5e71b5bc70928ccdf', '/pages', 'files', 'http://127.0.0.1:28471/login', 'ann', 'VdcEkwqZA9tUl8skYM818SnQD1t5q2keWYEXDVWGSZsQTEBB2Mq8V6LZZduD7CUSjvpt9FM_im72cetKiqSyXXfJNEqBnbWIOaJDEcBRAmfIeRdEbYQLQEgfihNlBsKCC1XvOzo-8PFzp4-71tWzde98prFjwijgl9f4arYDS-a-Edn6APvywX22Z0CDfdMVNHlyMcPiVxWK4LM9ThHWifhqQwLqfgRERsxIJlJ5f9_N-qFzI2BlgbNSUEWFujuBcZZf0uuYHIHl', 0, 1799171434, 1799172334);
INSERT INTO public.specs VALUES ('25447d9876bd64b6d9ae53269c4477b9bc00df256f09de727bd621e657e118c0', '', 'files', 'e007c095d4eab4aa14b7bba0b65d42394d19316b1a342aec5002c54de00f0d6b', '11c64455', 16384, 1799171434, 1801763434, '_BGdIKIzWtbmpxJhyQwSH28cXRz6GlcSesDs_VxaGqf8VkOAE22oGyLNOm8nGjf5ybyh5kjqsK4C8sk46elxWQkqmrAatzTErXF1iZ8xj90XEwF6Z7bYGbhRa4CDlBGVrwH7MHeMrXaK0MQTKFc68aRBxjEtorcXzCO_0CXS9A1FK8fHWbGLaH0C1gXm8mCfIIAuqs5bqhBaKbk-');
INSERT INTO public.spent VALUES ('5309fd4c236818758c014cc1bc6f3deed85a464a11382a93370151c6b6ec9b22', 1799172634);
INSERT INTO public.spent VALUES ('1659e1c4d3e97726dd25fe1817eb4795cf8139a13e2fcca18d4382683718b1f7', 1799172634);
INSERT INTO public.spent VALUES ('0d3d5367d41028db8b6f1b323657288893756551277a5e75560522c57467ab3b', 1799172634);
INSERT INTO public.spent VALUES ('ce50ad93f50c8b741fad5c6ad5cd13b68a2c1a19ad36a9ac5e31a7758980ef1e', 1799172634);
INSERT INTO public.tasks VALUES ('cd367d83503bca1677575243a29bd36e', 'slow', 'files', 'http://127.0.0.1:28471/login', 'ann', 'completed', '', 6357386598827271345, 556, 1799171435, 1799171436, 1799257836, 'YXmyqCp0u80zRxEs_FHHgDgK_hEeXPXURLPuu79JSjKHOn7xbKSBRNiAWESu_1NYFLmkXoFSVkn994Ro_4ZSr9k3XyfZ--K7KxtuuxI2VrcceVOtTnEJ0RXFFOTxy1Qx_fBLo5qZnXQ3UYl1jDXGWjCLrN49w2WOZY9Awcf5EoI1Swp16eH5uG3b1KCbTX3nV2d9e41jxhhYPtEWO4hHNwsJu9cF39vgTA', 'bPbrB8ppZkGlMatNwDYSTMkwN-MgYZ6tmHnVL8_6FGnlSX2tls1ZX9mrKpR8nVzakowjU82yR3iMnGVGbF030mfVl0X_t59zj2ELw7elJ4epAmpVRAZW35IkyffStFD8jQrZc_57BsGap2qlXpDsXUjhBMquj6S-Dk6NBTwLUM37ZD9JBAbCesrQo-VpEJNyuIc4xzAPY5OnpAqwrXwmp65WlhK7E3kdn0h_RSjs4dV4pzAj20RR6nEw9FV40bw5cpN-4YA9QToBjkUbzYnlCTtaWhEb-pUVa_L8cpXcfse_BX3xa1lG3-nrFIZ6blDCzIFLw7ZzhA');
INSERT INTO public.tenants VALUES ('acme', 'acme', 'tenant/96a166f80ad8a4d8c767ad2d', 'customer', 'unJKdwrZYNuaNTilpE5MERMENOe6GTNZKUzOwC7tQNd1Sas27SIBUalYTGeRHT1VbABfdqalJUg35x7-sJAgNAXM9hTffWlmlwjskbmQb6YpUdI_bp__gxcXLxDgkO_575pzmhXRUjB5ny1oX2owVq-PE4gtIFw3d3NpqX8', '11c64455', -8546651685966970727, 1799171434, 1799171434);
INSERT INTO public.usage VALUES ('acme', 'tenant/96a166f80ad8a4d8c767ad2d', 'caller', 1799168400, 'http://127.0.0.1:28471/login', 'ann', 1, 0);
INSERT INTO public.usage VALUES ('acme', 'tenant/96a166f80ad8a4d8c767ad2d', 'tool', 1799168400, '', 'getOrder', 1, 0);
INSERT INTO public.usage VALUES ('discovered', 'files', 'caller', 1799168400, 'http://127.0.0.1:28471/login', 'ann', 1, 1);
INSERT INTO public.usage VALUES ('discovered', 'files', 'tool', 1799168400, '', 'connect_account', 1, 1);
INSERT INTO public.usage VALUES ('pasted', 'files', 'caller', 1799168400, 'http://127.0.0.1:28471/login', 'ann', 1, 1);
INSERT INTO public.usage VALUES ('pasted', 'files', 'tool', 1799168400, '', 'getOrder', 1, 1);
INSERT INTO public.usage VALUES ('slow', 'files', 'caller', 1799168400, 'http://127.0.0.1:28471/login', 'ann', 1, 0);
INSERT INTO public.usage VALUES ('slow', 'files', 'tool', 1799168400, '', 'refundOrder', 1, 0);
INSERT INTO public.usage_writers VALUES ('278c1fa3da4a25eab2e2494cf43d17ee', 0, 1801763436);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_call_digest_key UNIQUE (call_digest);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.blocks
    ADD CONSTRAINT blocks_pkey PRIMARY KEY (issuer, subject);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (revision);
ALTER TABLE ONLY public.connections
    ADD CONSTRAINT connections_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ended_sign_ins
    ADD CONSTRAINT ended_sign_ins_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.registrations
    ADD CONSTRAINT registrations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.specs
    ADD CONSTRAINT specs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spent
    ADD CONSTRAINT spent_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_lower_id_key UNIQUE (lower_id);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tickets
    ADD CONSTRAINT tickets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (server, owner, kind, hour, issuer, name);
ALTER TABLE ONLY public.usage_writers
    ADD CONSTRAINT usage_writers_pkey PRIMARY KEY (id);
CREATE INDEX api_keys_by_expiry ON public.api_keys USING btree (expires_at);
CREATE INDEX api_keys_by_server ON public.api_keys USING btree (server, owner);
CREATE INDEX approvals_by_expiry ON public.approvals USING btree (expires_at);
CREATE INDEX approvals_by_server ON public.approvals USING btree (server, owner, state, expires_at, issuer, subject, size);
CREATE INDEX approvals_by_state ON public.approvals USING btree (state, server, owner, expires_at);
CREATE INDEX changes_by_expiry ON public.changes USING btree (expires_at);
CREATE INDEX connections_by_person ON public.connections USING btree (issuer, subject);
CREATE INDEX connections_by_server ON public.connections USING btree (server, owner);
CREATE INDEX ended_sign_ins_by_expiry ON public.ended_sign_ins USING btree (expires_at);
CREATE INDEX registrations_by_server ON public.registrations USING btree (server, owner);
CREATE INDEX sign_ins_by_expiry ON public.sign_ins USING btree (expires_at);
CREATE INDEX sign_ins_by_person ON public.sign_ins USING btree (issuer, subject, server);
CREATE INDEX sign_ins_by_server ON public.sign_ins USING btree (server, owner);
CREATE INDEX specs_by_expiry ON public.specs USING btree (expires_at);
CREATE INDEX specs_by_owner ON public.specs USING btree (owner, expires_at);
CREATE INDEX specs_by_server ON public.specs USING btree (server, owner);
CREATE INDEX spent_by_expiry ON public.spent USING btree (expires_at);
CREATE INDEX tasks_by_caller ON public.tasks USING btree (server, owner, issuer, subject, state, size) WHERE (state <> 'running'::text);
CREATE INDEX tasks_by_expiry ON public.tasks USING btree (expires_at);
CREATE INDEX tasks_by_replica ON public.tasks USING btree (replica, state);
CREATE INDEX tenants_by_template ON public.tenants USING btree (template, id);
CREATE INDEX tickets_by_expiry ON public.tickets USING btree (expires_at);
CREATE INDEX usage_by_caller ON public.usage USING btree (name, issuer, hour) WHERE (kind = 'caller'::text);
CREATE INDEX usage_by_hour ON public.usage USING btree (hour);
