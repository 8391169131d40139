# A blocked LU factorisation, in which each panel's owner broadcasts it to the team.
#
#   farmrun -np 5 configs/lu.yaml
#
# The factors equal those of a serial elimination to the last bit, at any -np.
name: lu
program: ../examples/lu
params:
  n: 500
  block: 32
