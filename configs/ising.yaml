# The 2-D Ising model through its phase transition at T = 2.269.
#
#   farmrun configs/ising.yaml
#   farmrun report configs/ising.yaml
#   SELECT size, "T", avg(magnetisation), avg(susceptibility) FROM ising GROUP BY 1, 2 ORDER BY 1, 2;
#
# The larger the lattice, the sharper the transition. Up to T = 2.1 the largest one's mean
# magnetisation meets the exact (1 - sinh(2/T)^-4)^(1/8) within its sampling error.
name: ising
program: ../examples/ising
params:
  T: {linspace: [1.5, 3.5, 21]}
  size: [8, 16, 32]
  sweeps: 250
repeat: 16 # independent simulations at each temperature, for error bars
