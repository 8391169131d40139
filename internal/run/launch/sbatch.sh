# The end of every script of farmrun submit. sbatch.go writes the start, which sets run.
# shellcheck shell=bash disable=SC2154

job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

# Only with farmrun in the background can the shell pass on a signal that it alone gets.
terminated=
trap 'terminated=yes; kill -TERM $! 2>/dev/null' TERM
trap 'kill -USR1 $! 2>/dev/null' USR1 USR2 INT
"${run[@]}" &
farmrun=$!

# A signal ends the wait, but farmrun has yet to store its results.
while kill -0 $farmrun 2>/dev/null; do
	wait $farmrun
done
wait $farmrun
code=$?

case $code in
0 | 1) # Every task was tried, so the jobs that wait would find nothing.
	scancel --quiet --state=PENDING "$SLURM_ARRAY_JOB_ID"
	;;
75) # Both scancel and preemption send SIGTERM, and a cancelled job must not come back.
	if [[ -z $terminated || $(scontrol show job "$job") == *' PreemptTime='[0-9]* ]]; then
		echo "Tasks are left, so job $job goes back into the queue." >&2
		scontrol requeue "$job"
	fi
	;;
76) # Other runs hold all that is left, which is no failure.
	code=0
	;;
esac
exit "$code"
