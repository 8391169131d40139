# The second stage of configs/diffusion.yaml: a trajectory's mean squared displacement over `lag` steps.
{ x[NR] = $1 }
NR > lag { sum += (x[NR] - x[NR - lag]) ^ 2 }
END { printf "{\"msd\": %.10g}\n", sum / (NR - lag) }
