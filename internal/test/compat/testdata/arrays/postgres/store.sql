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
CREATE TABLE public.sweep (
    n bigint,
    "Walk" double precision[],
    "Rows" numeric(20,0)[],
    "Flags" boolean[],
    "Found" smallint[],
    _id uuid NOT NULL,
    _position bigint,
    _replicate bigint,
    _started timestamp with time zone,
    _seconds double precision,
    _run integer,
    _rank integer,
    _attempts integer,
    _seq bigint,
    _shape jsonb
);
COMMENT ON COLUMN public.sweep._id IS 'farmrun:268fd339-85b9-4308-9448-d0d18f78f386';
CREATE TABLE public.sweep_failures (
    n bigint,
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
    _function text,
    _shape jsonb
);
COMMENT ON COLUMN public.sweep_failures._id IS 'farmrun:268fd339-85b9-4308-9448-d0d18f78f386';
COPY public.farmrun_campaigns (name, format, uuid, epoch, owner, run, last_batch, last_seq, revision, catalog) FROM stdin;
sweep	2	268fd339-85b9-4308-9448-d0d18f78f386	2	0	2	1	3	5	{"definition":{"function":"arrays","command":"","output":"","seed":0,"params":["n"],"assume":{},"shared":{},"lhs_samples":0,"driven":false,"program":"624a3a6d60371bd87a8b67aae47104f4faaa8543ca2e8f57f4ea4a3f669731a3"},"tables":[{"function":"arrays","name":"sweep","driven":false,"columns":[{"name":"n","type":"int","sql":"n","param":true,"failure_sql":"n","order":1},{"name":"Walk","type":"float64[]","sql":"Walk","param":false,"min_dimensions":1,"max_dimensions":1,"order":1},{"name":"Rows","type":"uint64[]","sql":"Rows","param":false,"min_dimensions":2,"max_dimensions":2,"order":2},{"name":"Flags","type":"bool[]","sql":"Flags","param":false,"min_dimensions":1,"max_dimensions":1,"order":3},{"name":"Found","type":"int8[]","sql":"Found","param":false,"min_dimensions":1,"max_dimensions":1,"order":4}]}],"failures":"sweep_failures","shapes":"_shape","sweep":"b112aeb6d223dc840915f24fb944b104","total":3,"forgets":0,"rewrites":0}
\.
COPY public.farmrun_runs (name, number, started, ended, seen, host, pid, username, job, config, program, version, transport, workers, progress, outcome, lease_seconds) FROM stdin;
sweep	2	2026-12-29 20:54:55.466329+00	2026-12-29 20:54:55.520639+00	2026-12-29 20:54:55.520998+00	vm	2977	root		name: sweep\noutput: text\nmax_output: 16MiB\npipefail: true\nparams:\n  n: {range: [0, 2]}\nsampling: random\nrepeat: 1\nseed: 0\nstore: postgres://farm@127.0.0.1:25735/test1?sslmode=disable\nretries: 2\nslots: 1\ncpus: 1\ngpus: 0\nisolation: process\nqueue: 64MiB\nspool: 1GiB\n	624a3a6d60371bd87a8b67aae47104f4faaa8543ca2e8f57f4ea4a3f669731a3	devel	local	2	{"ran": 1, "rate": 0, "slots": 2, "seconds": 0.004561081, "store_wait": 0}	done	60
sweep	1	2026-12-29 20:54:55.397168+00	2026-12-29 20:54:55.450422+00	2026-12-29 20:54:55.45074+00	vm	2977	root		name: sweep\noutput: text\nmax_output: 16MiB\npipefail: true\nparams:\n  n: {range: [0, 1]}\nsampling: random\nrepeat: 1\nseed: 0\nstore: postgres://farm@127.0.0.1:25735/test1?sslmode=disable\nretries: 2\nslots: 1\ncpus: 1\ngpus: 0\nisolation: process\nqueue: 64MiB\nspool: 1GiB\n	624a3a6d60371bd87a8b67aae47104f4faaa8543ca2e8f57f4ea4a3f669731a3	devel	local	2	{"ran": 2, "rate": 0, "slots": 2, "seconds": 0.010413595, "store_wait": 0}	done	60
\.
COPY public.sweep (n, "Walk", "Rows", "Flags", "Found", _id, _position, _replicate, _started, _seconds, _run, _rank, _attempts, _seq, _shape) FROM stdin;
1	{1,-0,NaN}	{{0,18446744073709551615}}	{t}	{-1}	6062054b-b049-8b8c-ef28-32c76f5344a6	1	0	2026-12-29 20:54:55.439002+00	1.8567e-05	1	2	1	1	\N
0	{0,-0,NaN}	{}	{}	{0}	16b78fc0-cecc-0c03-9493-3994983020cb	0	0	2026-12-29 20:54:55.43869+00	4.7851e-05	1	1	1	2	{"Rows": [0, 2]}
2	{2,-0,NaN}	{{0,18446744073709551615},{1,18446744073709551615}}	{t,f}	{-2}	6c07aa4c-5455-3a2f-16ca-eb58df3e3b1a	2	0	2026-12-29 20:54:55.515361+00	4.5678e-05	2	1	1	3	\N
\.
COPY public.sweep_failures (n, kind, error, stderr, host, _id, _position, _replicate, _started, _seconds, _run, _rank, _attempts, _function, _shape) FROM stdin;
\.
ALTER TABLE ONLY public.farmrun_campaigns
    ADD CONSTRAINT farmrun_campaigns_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.farmrun_runs
    ADD CONSTRAINT farmrun_runs_pkey PRIMARY KEY (name, number);
CREATE INDEX farmrun_rulcduidp4w26z7mmwtjsobaaw ON public.sweep_failures USING btree (_id);
