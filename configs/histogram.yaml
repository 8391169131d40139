# How many steps does a random walker need to leave a circle? A custom sink keeps the
# histogram up to date while the tasks run.
program: ../examples/histogram
params:
  radius: 30
repeat: 100000
sinks:
  - type: histogram
    path: histogram.json
    width: 100
