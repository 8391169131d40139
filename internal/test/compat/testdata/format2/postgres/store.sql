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
    _replicate bigint,
    _started timestamp with time zone,
    _seconds double precision,
    _run integer,
    _rank integer,
    _attempts integer,
    _seq bigint,
    _result bytea
);
COMMENT ON COLUMN public.rounds_draw._id IS 'farmrun:2b81faf3-8d91-4d1f-9df6-389ae7953b10';
CREATE TABLE public.rounds_failures (
    "N" numeric(20,0),
    kind text,
    error text,
    stderr text,
    host text,
    _id uuid NOT NULL,
    _position bigint,
    _replicate bigint,
    _started timestamp with time zone,
    _seconds double precision,
    _run integer,
    _rank integer,
    _attempts integer,
    _function text
);
COMMENT ON COLUMN public.rounds_failures._id IS 'farmrun:2b81faf3-8d91-4d1f-9df6-389ae7953b10';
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
    _replicate bigint,
    _started timestamp with time zone,
    _seconds double precision,
    _run integer,
    _rank integer,
    _attempts integer,
    _seq bigint
);
COMMENT ON COLUMN public.sweep._id IS 'farmrun:eca2fd16-4e08-4308-a10b-11c4708aa86b';
CREATE TABLE public.sweep_failures (
    "T" double precision,
    name text,
    kind text,
    error text,
    stderr text,
    host text,
    _id uuid NOT NULL,
    _position bigint,
    _replicate bigint,
    _started timestamp with time zone,
    _seconds double precision,
    _run integer,
    _rank integer,
    _attempts integer,
    _function text
);
COMMENT ON COLUMN public.sweep_failures._id IS 'farmrun:eca2fd16-4e08-4308-a10b-11c4708aa86b';
COPY public.farmrun_campaigns (name, format, uuid, epoch, owner, run, last_batch, last_seq, revision, catalog) FROM stdin;
sweep	2	eca2fd16-4e08-4308-a10b-11c4708aa86b	2	0	2	2	12	4	{"definition":{"function":"measure","command":"","output":"","seed":7,"params":["T","name"],"assume":{},"shared":{},"lhs_samples":0,"driven":false,"program":"bffae58373f391e7c31bf947d7bb03080f7d47dee32a2931f7f5493540701b29"},"tables":[{"function":"measure","name":"sweep","driven":false,"columns":[{"name":"T","type":"float","sql":"T","param":true,"failure_sql":"T","order":1},{"name":"name","type":"text","sql":"name","param":true,"failure_sql":"name","order":2},{"name":"draw","type":"uint","sql":"draw","param":false,"order":1},{"name":"t","type":"float","sql":"t","param":false,"order":2},{"name":"raw","type":"bytes","sql":"raw","param":false,"order":3},{"name":"when","type":"time","sql":"when","param":false,"order":4},{"name":"nested","type":"json","sql":"nested","param":false,"order":5}]}],"failures":"sweep_failures","sweep":"7d7c7d7c628f51a575712ffa67caa9f7","total":18,"forgets":0,"rewrites":0}
rounds	2	2b81faf3-8d91-4d1f-9df6-389ae7953b10	1	0	1	2	6	2	{"definition":{"function":"","command":"","output":"","seed":7,"params":null,"assume":{},"shared":{},"lhs_samples":0,"driven":true,"program":"bffae58373f391e7c31bf947d7bb03080f7d47dee32a2931f7f5493540701b29"},"tables":[{"function":"draw","name":"rounds_draw","driven":true,"columns":[{"name":"N","type":"uint","sql":"N","param":true,"failure_sql":"N","order":1},{"name":"result","type":"uint","sql":"result","param":false,"order":1}]}],"failures":"rounds_failures","sweep":"","total":6,"forgets":0,"rewrites":0}
\.
COPY public.farmrun_runs (name, number, started, ended, seen, host, pid, username, job, config, program, version, transport, workers, progress, outcome, lease_seconds) FROM stdin;
sweep	2	2026-12-29 17:57:03.543279+00	2026-12-29 17:57:03.58808+00	2026-12-29 17:57:03.588283+00	vm	28934	root		name: sweep\noutput: text\nmax_output: 16MiB\nparams:\n  T: {linspace: [0, 1, 3]}\n  name: [a, 'b, c', broken]\nsampling: random\nrepeat: 2\nseed: 7\nstore: postgres://farm@127.0.0.1:22419/test1?sslmode=disable\nsinks:\n  - {type: jsonl, path: sweep.jsonl}\nretries: 0\nslots: 1\ncpus: 1\ngpus: 0\nisolation: process\nqueue: 64MiB\nspool: 1GiB\n	bffae58373f391e7c31bf947d7bb03080f7d47dee32a2931f7f5493540701b29	devel	local	2	{"ran": 6, "rate": 0, "slots": 2, "seconds": 0.003944287, "store_wait": 0}	done, with failures	60
sweep	1	2026-12-29 17:57:03.492433+00	2026-12-29 17:57:03.535277+00	2026-12-29 17:57:03.535459+00	vm	28934	root		name: sweep\noutput: text\nmax_output: 16MiB\nparams:\n  T: {linspace: [0, 1, 2]}\n  name: [a, 'b, c', broken]\nsampling: random\nrepeat: 2\nseed: 7\nstore: postgres://farm@127.0.0.1:22419/test1?sslmode=disable\nsinks:\n  - {type: jsonl, path: sweep.jsonl}\nretries: 0\nslots: 1\ncpus: 1\ngpus: 0\nisolation: process\nqueue: 64MiB\nspool: 1GiB\n	bffae58373f391e7c31bf947d7bb03080f7d47dee32a2931f7f5493540701b29	devel	local	2	{"ran": 12, "rate": 0, "slots": 2, "seconds": 0.004803577, "store_wait": 0}	done, with failures	60
rounds	1	2026-12-29 17:57:03.446302+00	2026-12-29 17:57:03.483605+00	2026-12-29 17:57:03.483787+00	vm	28934	root		name: rounds\noutput: text\nmax_output: 16MiB\nsampling: random\nrepeat: 1\nseed: 7\nstore: postgres://farm@127.0.0.1:22419/test1?sslmode=disable\nretries: 2\nslots: 1\ncpus: 1\ngpus: 0\nisolation: process\nqueue: 64MiB\nspool: 1GiB\n	bffae58373f391e7c31bf947d7bb03080f7d47dee32a2931f7f5493540701b29	devel	local	2	{"ran": 6, "rate": 0, "slots": 2, "seconds": 0.008472267, "store_wait": 0}	done	60
\.
COPY public.rounds_draw ("N", result, _id, _position, _replicate, _started, _seconds, _run, _rank, _attempts, _seq, _result) FROM stdin;
7533904226047196266	12998955219947405215	674decc9-2358-3ef3-8bb9-73f698774a8c	1	1	2026-12-29 17:57:03.473636+00	8.1482e-05	1	2	1	1	\\x81a6726573756c74cfb46590e6b02cbf9f
7533904226047196266	15708086273658985655	be695191-4c12-ba03-4663-ae724f1edb30	0	0	2026-12-29 17:57:03.474204+00	7.8296e-05	1	1	1	2	\\x81a6726573756c74cfd9fe553daaa21cb7
10260297419896839254	6955527262222359086	febd830b-6951-41c0-784d-8335972425c4	3	1	2026-12-29 17:57:03.476381+00	5.1055e-05	1	1	1	3	\\x81a6726573756c74cf6086ff316a4f1a2e
10260297419896839254	12000859355664784152	a408a6f3-7a67-9314-45cd-c9f3dd59fba4	2	0	2026-12-29 17:57:03.47662+00	3.0527e-05	1	2	1	4	\\x81a6726573756c74cfa68b9e002dd29b18
509642544177591622	8466371898456468429	550c7682-660e-8ccb-c097-c8afdb257d99	5	1	2026-12-29 17:57:03.478468+00	1.9827e-05	1	2	1	5	\\x81a6726573756c74cf757e986287d8ebcd
509642544177591622	5283420455228586069	9a472abd-fbd3-7ebf-a1c8-109cc30dc5b0	4	0	2026-12-29 17:57:03.47991+00	3.7691e-05	1	1	1	6	\\x81a6726573756c74cf49527ae948eeb855
\.
COPY public.rounds_failures ("N", kind, error, stderr, host, _id, _position, _replicate, _started, _seconds, _run, _rank, _attempts, _function) FROM stdin;
\.
COPY public.sweep ("T", name, draw, t, raw, "when", nested, _id, _position, _replicate, _started, _seconds, _run, _rank, _attempts, _seq) FROM stdin;
0	a	11693446696337867471	NaN	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0, 2]}	d2575e55-3a6a-6033-5528-8db0dd93da87	0	0	2026-12-29 17:57:03.52048+00	2.4957e-05	1	1	1	1
0	a	11488997850568772917	NaN	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0, 2]}	d560328c-dee2-51a5-62c9-a6f609f813eb	1	1	2026-12-29 17:57:03.520987+00	1.2694e-05	1	2	1	2
0	b, c	9222865676201061002	NaN	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0, 2]}	03e023d2-13e7-786a-bf10-8d6bc90efd64	2	0	2026-12-29 17:57:03.521647+00	7.224e-06	1	1	1	7
0	b, c	16884649090774070369	NaN	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0, 2]}	297a89c8-4314-3729-63dd-e2dc0311df1f	3	1	2026-12-29 17:57:03.521654+00	2.104e-06	1	1	1	8
1	a	10061273858729960126	1	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [1, 2]}	117f08a1-7cc0-6465-c2c9-63ddabfb8192	12	0	2026-12-29 17:57:03.521304+00	5.09e-06	1	2	1	3
1	a	8854581656600741058	1	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [1, 2]}	f43c858f-57aa-e700-dfdb-73ae26624ef3	13	1	2026-12-29 17:57:03.521309+00	1.723e-06	1	2	1	4
1	b, c	16798493784206376882	1	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [1, 2]}	d794f8af-35c0-ae87-252a-04df62646d80	14	0	2026-12-29 17:57:03.521337+00	1.974e-06	1	2	1	5
1	b, c	637110033975152327	1	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [1, 2]}	05c81d12-9649-2b75-3737-163f6fc6ba94	15	1	2026-12-29 17:57:03.521339+00	1.252e-06	1	2	1	6
0.5	a	4051958522272620950	Infinity	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0.5, 2]}	ca6cc2ac-07d3-1915-1a7f-4d537582db9e	6	0	2026-12-29 17:57:03.574787+00	2.1269e-05	2	1	1	9
0.5	a	5808736192346698907	Infinity	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0.5, 2]}	ee6bb966-e595-c197-cbfe-2bb2d7bbeefd	7	1	2026-12-29 17:57:03.575233+00	1.1632e-05	2	2	1	10
0.5	b, c	11656785712470438786	Infinity	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0.5, 2]}	e10281ca-2270-f64c-6604-2edcfb48700d	8	0	2026-12-29 17:57:03.575624+00	7.023e-06	2	1	1	11
0.5	b, c	15196897298596258508	Infinity	\\x00ff	2001-09-09 01:46:40.000005+00	{"list": [0.5, 2]}	714e34e1-aa37-14f9-0741-96a96efae39e	9	1	2026-12-29 17:57:03.575631+00	2.224e-06	2	1	1	12
\.
COPY public.sweep_failures ("T", name, kind, error, stderr, host, _id, _position, _replicate, _started, _seconds, _run, _rank, _attempts, _function) FROM stdin;
0	broken	error	broken on purpose		vm	d4304675-b574-1a8e-50ff-ee60c07547e0	4	0	2026-12-29 17:57:03.521238+00	2.194e-06	1	2	1	\N
0	broken	error	broken on purpose		vm	e2420999-4d32-9459-e653-200692efa07f	5	1	2026-12-29 17:57:03.521289+00	7.91e-07	1	2	1	\N
1	broken	error	broken on purpose		vm	1c3c58cb-8d22-f2d2-f39f-2c4b5535ab7b	16	0	2026-12-29 17:57:03.521381+00	4.71e-07	1	2	1	\N
1	broken	error	broken on purpose		vm	78210026-156a-729b-08d0-d5813ec9e739	17	1	2026-12-29 17:57:03.521395+00	3.41e-07	1	2	1	\N
0.5	broken	error	broken on purpose		vm	df749f10-957f-9b36-3295-e6b91c87e4b4	10	0	2026-12-29 17:57:03.575708+00	1.623e-06	2	2	1	\N
0.5	broken	error	broken on purpose		vm	bd20e7dc-babf-6208-312f-330e6c686dc1	11	1	2026-12-29 17:57:03.575737+00	6.71e-07	2	2	1	\N
\.
ALTER TABLE ONLY public.farmrun_campaigns
    ADD CONSTRAINT farmrun_campaigns_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.farmrun_runs
    ADD CONSTRAINT farmrun_runs_pkey PRIMARY KEY (name, number);
CREATE INDEX farmrun_3by4xgerypyp2lfiy5eafq56yj ON public.sweep_failures USING btree (_id);
CREATE INDEX farmrun_bhzf6t4agxh2akbbhqdkrchm7h ON public.rounds_failures USING btree (_id);
