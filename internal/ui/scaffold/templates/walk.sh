#!/bin/sh
# One task, a random walk: sh walk.sh STEPS RIGHT SEED
# Any program can take its place. The JSON object that it prints last is its result.
LC_ALL=C exec awk -v steps="$1" -v right="$2" -v seed="$3" 'BEGIN {
	srand(seed)
	for (i = 0; i < steps; i++) {
		x += (rand() < right) ? 1 : -1
		if (x == 0) returns++
	}
	printf "{\"distance\": %d, \"returns\": %d}\n", (x < 0 ? -x : x), returns
}'
