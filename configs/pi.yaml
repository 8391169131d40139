# Monte Carlo π: a thousand tasks, each with its own random stream.
#
#   farmrun configs/pi.yaml
#   SELECT 4.0 * sum(hits) / sum(darts) FROM pi;
#
# For more digits, raise repeat and run it again: only the new tasks run.
name: pi
program: ../examples/pi
params:
  darts: 1000000
repeat: 1000
