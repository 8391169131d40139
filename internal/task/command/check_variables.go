package command

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A jobVariable is one by which another launcher tells its tasks apart.
type jobVariable struct {
	name, setBy string
	meaning     meaning
}

type meaning uint8

const (
	taskNumber meaning = iota
	taskInput
	workerNumber
	mpiRank // never in a task's environment
)

var jobVariables = []jobVariable{
	{"SLURM_ARRAY_TASK_ID", "a Slurm job array", taskNumber},
	{"PBS_ARRAY_INDEX", "a PBS job array", taskNumber},
	{"PBS_ARRAYID", "a Torque job array", taskNumber},
	{"MOAB_JOBARRAYINDEX", "a Moab job array", taskNumber},
	{"SGE_TASK_ID", "a Grid Engine job array", taskNumber},
	{"LSB_JOBINDEX", "an LSF job array", taskNumber},
	{"AWS_BATCH_JOB_ARRAY_INDEX", "an AWS Batch job array", taskNumber},
	{"LAUNCHER_JID", "TACC's launcher", taskNumber},
	{"LAUNCHER_TSK_ID", "TACC's launcher", workerNumber},
	{"DISBATCH_TASKID", "disBatch", taskNumber},
	{"DISBATCH_TASKID_ZP", "disBatch", taskNumber},
	{"DISBATCH_REPEAT_INDEX", "disBatch", taskNumber},
	{"DISBATCH_REPEAT_INDEX_ZP", "disBatch", taskNumber},
	{"DISBATCH_STREAM_INDEX", "disBatch", taskNumber},
	{"PARALLEL_SEQ", "GNU parallel", taskNumber},
	{"PARALLEL_JOBSLOT", "GNU parallel", workerNumber},
	{"HQ_TASK_ID", "HyperQueue", taskNumber},
	{"HQ_ENTRY", "HyperQueue", taskInput},
	{"SLURM_PROCID", "srun", mpiRank},
	{"SLURM_LOCALID", "srun", mpiRank},
	{"OMPI_COMM_WORLD_RANK", "mpirun", mpiRank},
	{"PMI_RANK", "mpirun", mpiRank},
	{"PMIX_RANK", "mpirun", mpiRank},
}

// launchers set such variables for the program that they start.
const launchers = " srun sbatch qsub bsub mpirun mpiexec parallel hq "

func (v jobVariable) equivalent(fromParam bool) string {
	switch {
	case v.meaning == workerNumber:
		return "write $FARM_TASK_RANK-$FARM_TASK_SLOT, which no two running tasks share"
	case fromParam:
		return "write $FARM_TASK_ID for a name of the task's own, or put the value into each line"
	case v.meaning == taskInput:
		return "write {entry}, with params: {entry: {lines: FILE}}"
	case v.meaning == mpiRank:
		return "write {i}, with params: {i: {range: [0, N]}}, or $FARM_TASK_RANK for where the task runs"
	}
	return "write {i}, with params: {i: {range: [1, N]}}, or {_replicate} with repeat"
}

// checkVariables refuses the job variables that would be empty, and warns of the others.
func (c *Command) checkVariables(used []jobVariable) error {
	for _, v := range used {
		problem := fmt.Sprintf("$%s tells the tasks of %s apart, but here", v.name, v.setBy)
		remedy := v.equivalent(c.spec.FromParam)
		switch isSet := slices.ContainsFunc(c.system.env, func(entry string) bool { return strings.HasPrefix(entry, v.name+"=") }); {
		case v.meaning == mpiRank:
			return fmt.Errorf("%s it is unset; %s. To leave it empty, write ${%s-}", problem, remedy, v.name)
		case !isSet:
			return fmt.Errorf("%s it is unset; %s. To leave it empty, run with %s= in the environment", problem, remedy, v.name)
		case !c.warned[v.name]:
			c.warned[v.name] = true
			c.warnings = append(c.warnings, fmt.Sprintf("%s all tasks see one value; %s", problem, remedy))
		}
	}
	return nil
}

// usedVariables returns the job variables that a command reads, and does not set in its text.
func usedVariables(text string, reads func(name string) bool) (used []jobVariable) {
	for _, v := range jobVariables {
		if strings.Contains(text, v.name) && reads(v.name) &&
			!regexp.MustCompile(`\b`+v.name+`:?=|\b(for|read)\s[-\w ]*\b`+v.name+`\b`).MatchString(text) {
			used = append(used, v)
		}
	}
	return used
}

// callReads reports whether these of a call's words read a variable with no default, as $NAME or
// as Python's environ["NAME"], and no launcher before them sets it.
func callReads(words []string, which []int, name string) bool {
	pattern := regexp.MustCompile(`\$` + name + `\b|\$\{` + name + `\}|\[["']` + name + `["']\]`)
	return slices.ContainsFunc(which, func(i int) bool {
		return pattern.MatchString(words[i]) && !slices.ContainsFunc(words[:i+1], func(word string) bool {
			return slices.ContainsFunc(strings.Fields(word), func(field string) bool { return inList(programName(field), launchers) })
		})
	})
}

func variablesInList(words []string) []jobVariable {
	return usedVariables(strings.Join(words, " "), func(name string) bool { return callReads(words, indexes(0, len(words)), name) })
}

func (d *parsedLine) variables() []jobVariable { return usedVariables(d.text, d.reads) }

// reads reports whether the line expands a variable with no thought that it may be unset.
func (d *parsedLine) reads(name string) (found bool) {
	var path []syntax.Node
	syntax.Walk(d.file, func(n syntax.Node) bool {
		if n == nil {
			path = path[:len(path)-1]
			return true
		}
		path = append(path, n)
		switch n := n.(type) {
		case *syntax.ParamExp:
			hasDefault := n.Exp != nil && strings.ContainsAny(n.Exp.Op.String(), "-+=")
			found = found || n.Param != nil && n.Param.Value == name && !hasDefault
		case *syntax.Word:
			found = found || n.Lit() == name && placeOf(path).arithmetic
		case *syntax.CallExpr:
			words := d.texts(n.Args)
			code, _ := findCode(words)
			found = found || callReads(words, code, name)
		}
		return true
	})
	return found
}
