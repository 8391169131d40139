SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.farmrun_campaigns (
    name text NOT NULL,
    format bigint,
    uuid text,
    epoch bigint,
    owner bigint,
    run bigint,
    last_batch bigint,
    last_seq bigint,
    revision bigint,
    catalog text
);
COMMENT ON COLUMN public.farmrun_campaigns.name IS 'farmrun:campaigns';
CREATE TABLE public.farmrun_runs (
    name text NOT NULL,
    number bigint NOT NULL,
    started timestamp with time zone,
    ended timestamp with time zone,
    seen timestamp with time zone,
    host text,
    pid bigint,
    username text,
    job text,
    config text,
    program text,
    version text,
    transport text,
    workers bigint,
    progress jsonb,
    outcome text,
    lease_seconds double precision
);
COMMENT ON COLUMN public.farmrun_runs.name IS 'farmrun:campaigns';
CREATE TABLE public.rounds_draw (
    "N" numeric(20,0),
    result numeric(20,0),
    _id uuid NOT NULL,
    _position bigint,
    _replicate bigint DEFAULT 0,
    _started timestamp with time zone,
    _seconds double precision,
    _run integer DEFAULT 1,
    _rank integer DEFAULT 1,
    _attempts integer DEFAULT 1,
    _seq bigint,
    _result bytea
);
COMMENT ON COLUMN public.rounds_draw._id IS 'farmrun:79c576bb-27d1-4274-8e26-66d052949587';
CREATE TABLE public.rounds_failures (
    "N" numeric(20,0),
    kind text,
    error text,
    stderr text,
    host text,
    _id uuid NOT NULL,
    _position bigint,
    _replicate bigint DEFAULT 0,
    _started timestamp with time zone,
    _seconds double precision,
    _run integer DEFAULT 1,
    _rank integer DEFAULT 1,
    _attempts integer DEFAULT 1,
    _function text
);
COMMENT ON COLUMN public.rounds_failures._id IS 'farmrun:79c576bb-27d1-4274-8e26-66d052949587';
CREATE TABLE public.sweep (
    "T" double precision,
    name text,
    draw numeric(20,0),
    t double precision,
    raw bytea,
    "when" timestamp with time zone,
    nested jsonb,
    _id uuid NOT NULL,
    _position bigint,
    _replicate bigint DEFAULT 0,
    _started timestamp with time zone,
    _seconds double precision,
    _run integer DEFAULT 1,
    _rank integer DEFAULT 1,
    _attempts integer DEFAULT 1,
    _seq bigint
);
COMMENT ON COLUMN public.sweep._id IS 'farmrun:a3aeb101-1ade-4d67-8a28-f02a75a850f9';
CREATE TABLE public.sweep_failures (
    "T" double precision,
    name text,
    kind text,
    error text,
    stderr text,
    host text,
    _id uuid NOT NULL,
    _position bigint,
    _replicate bigint DEFAULT 0,
    _started timestamp with time zone,
    _seconds double precision,
    _run integer DEFAULT 1,
    _rank integer DEFAULT 1,
    _attempts integer DEFAULT 1,
    _function text
);
COMMENT ON COLUMN public.sweep_failures._id IS 'farmrun:a3aeb101-1ade-4d67-8a28-f02a75a850f9';
COPY public.farmrun_campaigns (name, format, uuid, epoch, owner, run, last_batch, last_seq, revision, catalog) FROM stdin;
sweep	1	a3aeb101-1ade-4d67-8a28-f02a75a850f9	2	0	2	1	12	4	{"definition":{"function":"measure","command":"","output":"","seed":7,"params":["T","name"],"assume":{},"shared":{},"lhs_samples":0,"driven":false,"program":"7304b743f63a407e1bbfee9079761f68131d167c1b866e0b7b8dbbe6e53a99e7"},"tables":[{"function":"measure","name":"sweep","driven":false,"columns":[{"name":"T","type":"float","sql":"T","param":true,"failure_sql":"T","order":1},{"name":"name","type":"text","sql":"name","param":true,"failure_sql":"name","order":2},{"name":"draw","type":"uint","sql":"draw","param":false,"order":1},{"name":"t","type":"float","sql":"t","param":false,"order":2},{"name":"raw","type":"bytes","sql":"raw","param":false,"order":3},{"name":"when","type":"time","sql":"when","param":false,"order":4},{"name":"nested","type":"json","sql":"nested","param":false,"order":5}]}],"failures":"sweep_failures","sweep":"7d7c7d7c628f51a575712ffa67caa9f7","total":18,"forgets":0,"rewrites":0}
rounds	1	79c576bb-27d1-4274-8e26-66d052949587	1	0	1	2	6	2	{"definition":{"function":"","command":"","output":"","seed":7,"params":null,"assume":{},"shared":{},"lhs_samples":0,"driven":true,"program":"7304b743f63a407e1bbfee9079761f68131d167c1b866e0b7b8dbbe6e53a99e7"},"tables":[{"function":"draw","name":"rounds_draw","driven":true,"columns":[{"name":"N","type":"uint","sql":"N","param":true,"failure_sql":"N","order":1},{"name":"result","type":"uint","sql":"result","param":false,"order":1}]}],"failures":"rounds_failures","sweep":"","total":6,"forgets":0,"rewrites":0}
\.
COPY public.farmrun_runs (name, number, started, ended, seen, host, pid, username, job, config, program, version, transport, workers, progress, outcome, lease_seconds) FROM stdin;
sweep	2	2026-12-25 15:25:35.02934+00	2026-12-25 15:25:35.097026+00	2026-12-25 15:25:35.097646+00	localhost	10869	farm		name: sweep\noutput: text\nmax_output: 16MiB\nparams:\n  T: {linspace: [0, 1, 3]}\n  name: [a, 'b, c', broken]\nsampling: random\nrepeat: 2\nseed: 7\nstore: postgres://farm@127.0.0.1:21597/test1?sslmode=disable\nsinks:\n  - {type: jsonl, path: sweep.jsonl}\nretries: 0\nslots: 1\ncpus: 1\ngpus: 0\nisolation: process\nqueue: 64MiB\nspool: 1GiB\n	7304b743f63a407e1bbfee9079761f68131d167c1b866e0b7b8dbbe6e53a99e7	devel	local	2	{"ran": 6, "rate": 0, "slots": 2, "seconds": 0.006272764, "store_wait": 0}	done, with failures	60
sweep	1	2026-12-25 15:25:34.873849+00	2026-12-25 15:25:34.999974+00	2026-12-25 15:25:35.000299+00	localhost	10869	farm		name: sweep\noutput: text\nmax_output: 16MiB\nparams:\n  T: {linspace: [0, 1, 2]}\n  name: [a, 'b, c', broken]\nsampling: random\nrepeat: 2\nseed: 7\nstore: postgres://farm@127.0.0.1:21597/test1?sslmode=disable\nsinks:\n  - {type: jsonl, path: sweep.jsonl}\nretries: 0\nslots: 1\ncpus: 1\ngpus: 0\nisolation: process\nqueue: 64MiB\nspool: 1GiB\n	7304b743f63a407e1bbfee9079761f68131d167c1b866e0b7b8dbbe6e53a99e7	devel	local	2	{"ran": 12, "rate": 0, "slots": 2, "seconds": 0.016707064, "store_wait": 0}	done, with failures	60
rounds	1	2026-12-25 15:25:34.793514+00	2026-12-25 15:25:34.858437+00	2026-12-25 15:25:34.858783+00	localhost	10869	farm		name: rounds\noutput: text\nmax_output: 16MiB\nsampling: random\nrepeat: 1\nseed: 7\nstore: postgres://farm@127.0.0.1:21597/test1?sslmode=disable\nretries: 2\nslots: 1\ncpus: 1\ngpus: 0\nisolation: process\nqueue: 64MiB\nspool: 1GiB\n	7304b743f63a407e1bbfee9079761f68131d167c1b866e0b7b8dbbe6e53a99e7	devel	local	2	{"ran": 6, "rate": 0, "slots": 2, "seconds": 0.010646147, "store_wait": 0}	done	60
\.
COPY public.rounds_draw ("N", result, _id, _position, _replicate, _started, _seconds, _run, _rank, _attempts, _seq, _result) FROM stdin;
7533904226047196266	12998955219947405215	674decc9-2358-3ef3-8bb9-73f698774a8c	1	1	2026-12-25 15:25:34.844646+00	0.000133611	1	2	1	1	\\x81a6726573756c74cfb46590e6b02cbf9f
7533904226047196266	15708086273658985655	be695191-4c12-ba03-4663-ae724f1edb30	0	0	2026-12-25 15:25:34.844473+00	0.000131496	1	1	1	2	\\x81a6726573756c74cfd9fe553daaa21cb7
10260297419896839254	12000859355664784152	a408a6f3-7a67-9314-45cd-c9f3dd59fba4	2	0	2026-12-25 15:25:34.848169+00	3.9414e-05	1	2	1	3	\\x81a6726573756c74cfa68b9e002dd29b18
10260297419896839254	6955527262222359086	febd830b-6951-41c0-784d-8335972425c4	3	1	2026-12-25 15:25:34.848787+00	5.7578e-05	1	1	1	4	\\x81a6726573756c74cf6086ff316a4f1a2e
509642544177591622	5283420455228586069	9a472abd-fbd3-7ebf-a1c8-109cc30dc5b0	4	0	2026-12-25 15:25:34.850454+00	2.4025e-05	1	2	1	5	\\x81a6726573756c74cf49527ae948eeb855
509642544177591622	8466371898456468429	550c7682-660e-8ccb-c097-c8afdb257d99	5	1	2026-12-25 15:25:34.851552+00	8.0742e-05	1	1	1	6	\\x81a6726573756c74cf757e986287d8ebcd
\.
COPY public.rounds_failures ("N", kind, error, stderr, host, _id, _position, _replicate, _started, _seconds, _run, _rank, _attempts, _function) FROM stdin;
\.
COPY public.sweep ("T", name, draw, t, raw, "when", nested, _id, _position, _replicate, _started, _seconds, _run, _rank, _attempts, _seq) FROM stdin;
0	a	11488997850568772917	NaN	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0, 2]}	d560328c-dee2-51a5-62c9-a6f609f813eb	1	1	2026-12-25 15:25:34.95078+00	2.3945e-05	1	2	1	1
0	b, c	9222865676201061002	NaN	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0, 2]}	03e023d2-13e7-786a-bf10-8d6bc90efd64	2	0	2026-12-25 15:25:34.951658+00	8.536e-06	1	2	1	2
0	b, c	16884649090774070369	NaN	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0, 2]}	297a89c8-4314-3729-63dd-e2dc0311df1f	3	1	2026-12-25 15:25:34.951667+00	2.535e-06	1	2	1	3
0	a	11693446696337867471	NaN	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0, 2]}	d2575e55-3a6a-6033-5528-8db0dd93da87	0	0	2026-12-25 15:25:34.951527+00	1.05e-05	1	1	1	7
1	a	10061273858729960126	1	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [1, 2]}	117f08a1-7cc0-6465-c2c9-63ddabfb8192	12	0	2026-12-25 15:25:34.953972+00	1.2934e-05	1	2	1	4
1	a	8854581656600741058	1	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [1, 2]}	f43c858f-57aa-e700-dfdb-73ae26624ef3	13	1	2026-12-25 15:25:34.953985+00	2.855e-06	1	2	1	5
1	b, c	16798493784206376882	1	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [1, 2]}	d794f8af-35c0-ae87-252a-04df62646d80	14	0	2026-12-25 15:25:34.953988+00	2.315e-06	1	2	1	6
1	b, c	637110033975152327	1	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [1, 2]}	05c81d12-9649-2b75-3737-163f6fc6ba94	15	1	2026-12-25 15:25:34.95821+00	1.9937e-05	1	2	1	8
0.5	a	5808736192346698907	Infinity	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0.5, 2]}	ee6bb966-e595-c197-cbfe-2bb2d7bbeefd	7	1	2026-12-25 15:25:35.077144+00	1.2754e-05	2	2	1	9
0.5	b, c	11656785712470438786	Infinity	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0.5, 2]}	e10281ca-2270-f64c-6604-2edcfb48700d	8	0	2026-12-25 15:25:35.077741+00	7.565e-06	2	2	1	10
0.5	b, c	15196897298596258508	Infinity	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0.5, 2]}	714e34e1-aa37-14f9-0741-96a96efae39e	9	1	2026-12-25 15:25:35.077749+00	2.875e-06	2	2	1	11
0.5	a	4051958522272620950	Infinity	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0.5, 2]}	ca6cc2ac-07d3-1915-1a7f-4d537582db9e	6	0	2026-12-25 15:25:35.078023+00	6.663e-06	2	1	1	12
\.
COPY public.sweep_failures ("T", name, kind, error, stderr, host, _id, _position, _replicate, _started, _seconds, _run, _rank, _attempts, _function) FROM stdin;
0	broken	error	broken on purpose		localhost	d4304675-b574-1a8e-50ff-ee60c07547e0	4	0	2026-12-25 15:25:34.953861+00	9.378e-06	1	2	1	\N
0	broken	error	broken on purpose		localhost	e2420999-4d32-9459-e653-200692efa07f	5	1	2026-12-25 15:25:34.953938+00	1.192e-06	1	2	1	\N
1	broken	error	broken on purpose		localhost	78210026-156a-729b-08d0-d5813ec9e739	17	1	2026-12-25 15:25:34.95823+00	1.423e-06	1	2	1	\N
1	broken	error	broken on purpose		localhost	1c3c58cb-8d22-f2d2-f39f-2c4b5535ab7b	16	0	2026-12-25 15:25:34.9586+00	3.928e-06	1	1	1	\N
0.5	broken	error	broken on purpose		localhost	df749f10-957f-9b36-3295-e6b91c87e4b4	10	0	2026-12-25 15:25:35.078177+00	1.823e-06	2	2	1	\N
0.5	broken	error	broken on purpose		localhost	bd20e7dc-babf-6208-312f-330e6c686dc1	11	1	2026-12-25 15:25:35.078201+00	8.22e-07	2	2	1	\N
\.
ALTER TABLE ONLY public.farmrun_campaigns
    ADD CONSTRAINT farmrun_campaigns_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.farmrun_runs
    ADD CONSTRAINT farmrun_runs_pkey PRIMARY KEY (name, number);
CREATE INDEX farmrun_wit5bdpngm26i36p5f63ccrrrl ON public.rounds_failures USING btree (_id);
CREATE INDEX farmrun_xnuk32o4zx7h5vklzhn4wwlcyo ON public.sweep_failures USING btree (_id);
