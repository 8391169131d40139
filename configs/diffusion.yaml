# Three stages: simulate Brownian motion, measure each trajectory, and fit the diffusion constant at each temperature.
name: diffusion
params:
  T: [0.5, 1.0, 2.0]
  dt: 0.01
  steps: 5000
repeat: 20
stages:
  simulate:
    python: ../examples/diffusion/simulate.py:simulate
  measure:
    after: simulate
    params: {lag: [1, 2, 4]}
    command: awk -v lag={lag} -f ../examples/diffusion/measure.awk {simulate._out}/trajectory
    output: json
  fit:
    gather: measure
    by: [T]
    python: ../examples/diffusion/fit.py:fit
