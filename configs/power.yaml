# The power of a t-test, simulated by one R process for each slot. It needs only base R.
#
#   farmrun configs/power.yaml
#   SELECT n, effect, avg(power) FROM power GROUP BY 1, 2 ORDER BY 1, 2;
#
# The averages meet R's power.t.test(n, effect, strict = TRUE) within their sampling error.
name: power
resident: Rscript ../examples/power/power.R
params:
  n: [20, 64]
  effect: [0, 0.5, 1]
  trials: 100
repeat: 10
