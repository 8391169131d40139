# A distributed sample sort, through one uneven Exchange.
#
#   farmrun -np 5 configs/samplesort.yaml
#   SELECT _position, count FROM samplesort_sort ORDER BY 1;  -- the keys on each member
name: samplesort
program: ../examples/samplesort
params:
  keys: 2000000
