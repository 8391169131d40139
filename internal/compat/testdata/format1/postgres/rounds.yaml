seed: 7
