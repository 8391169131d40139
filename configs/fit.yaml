# Fits of a noisy decay curve. It needs a python3 with NumPy and SciPy.
#
#   farmrun configs/fit.yaml
#   SELECT lifetime, noise, avg(estimate), avg(sigma) FROM fit GROUP BY 1, 2 ORDER BY 1, 2;
#
# The estimates scatter around the true lifetime, and 68% of them lie within their own sigma of it.
name: fit
python: ../examples/fit/fit.py:fit
params:
  lifetime: [1.0, 2.0]
  noise: [0.01, 0.02, 0.04]
repeat: 200
