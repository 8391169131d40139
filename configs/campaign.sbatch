#!/bin/bash
# Runs a campaign, and requeues itself until the campaign is done:
#
#     sbatch --nodes=4 --time=04:00:00 campaign.sbatch sweep.yaml
#
# Options given to sbatch override those below. The script's arguments go to farmrun.
#SBATCH --job-name=farmrun
#SBATCH --nodes=1
#SBATCH --exclusive
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Load your MPI here, and Go if the campaign's program is a Go package:
# module load openmpi go

# scancel makes farmrun stop with 75 too, and that job must not come back.
cancelled=
trap 'cancelled=yes' TERM

# farmrun fills the job's nodes, and stops cleanly before the job's time is up.
farmrun "$@"
code=$?

if ((code == 75)) && [[ -z $cancelled ]]; then
	echo "Tasks are left, so job $SLURM_JOB_ID goes back into the queue." >&2
	scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"
