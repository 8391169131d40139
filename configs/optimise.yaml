# An optimiser in generations. Kill it at any moment, and run it again: it goes on from what is
# stored, to the same answer.
#
#   farmrun configs/optimise.yaml
#   SELECT generation, min(cost) FROM optimise_score GROUP BY 1 ORDER BY 1;
#
# Raise generations and run it again: only the new ones run.
name: optimise
program: ../examples/optimise
params:
  dimensions: 4
  population: 26
  generations: 120
  delay_ms: 1
objective: {minimise: cost}
