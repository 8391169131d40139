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

# farmrun fills the job's nodes, and stops cleanly before the job's time is up. It runs in the
# background, since only then can the shell pass on a signal that it alone gets, as from --signal=B:USR1.
farmrun "$@" &
farmrun=$!

# scancel makes farmrun stop with 75 too, and that job must not come back.
cancelled=
trap 'cancelled=yes; kill -TERM $farmrun 2>/dev/null' TERM
trap 'kill -USR1 $farmrun 2>/dev/null' USR1 USR2 INT

# A signal ends the wait, but farmrun has yet to store its results.
while kill -0 $farmrun 2>/dev/null; do
	wait $farmrun
done
wait $farmrun
code=$?

if ((code == 75)) && [[ -z $cancelled ]]; then
	# The id of an array's last job stands for the whole array.
	job=$SLURM_JOB_ID
	[[ $job != "$SLURM_ARRAY_JOB_ID" ]] || job+=_$SLURM_ARRAY_TASK_ID
	echo "Tasks are left, so job $job goes back into the queue." >&2
	scontrol requeue "$job"
fi
exit "$code"
