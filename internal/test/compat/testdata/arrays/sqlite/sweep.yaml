name: sweep
params: {n: {range: [0, 2]}}
