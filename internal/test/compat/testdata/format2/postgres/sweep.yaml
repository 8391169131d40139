name: sweep
seed: 7
retries: 0
params:
  T: {linspace: [0, 1, 3]}
  name: [a, "b, c", broken]
repeat: 2
sinks: [{type: jsonl, path: sweep.jsonl}]
