# A crystal that melts, or does not, in LAMMPS. It needs `lmp`, as from Debian's package lammps.
#
#   farmrun configs/melt.yaml --set walltime=10s    again after each exit 75
#   farmrun export configs/melt.yaml
#
# From T0 = 0.5 it stays solid, at about half that temperature. From T0 = 3 it melts.
name: melt
command: lmp -in in.melt
templates: [../examples/melt/in.melt]
workdir: out
out: "melt.out/T{T0}"
output: none
extract:
  temperature: '^Ended with T = (\S+)'
  pressure: '^Ended with .* P = (\S+)'
  energy: '^Ended with .* E = (\S+)'
  resumed_at: '^Starting from step (\d+)'
  atoms: {file: log.lammps, pattern: 'steps with (\d+) atoms'}
params:
  T0: [0.5, 3]
  cells: 6
  steps: 50000
