package sweep

import (
	"fmt"
	"strings"
)

// disBatchRemedies say what to write here for each of disBatch's directives.
var disBatchRemedies = map[string]string{
	"PREFIX":    "put its text before each line",
	"SUFFIX":    "put its text after each line; stdout is stored without it",
	"BARRIER":   "put the lines after it into a second campaign, and run that when the first has ended",
	"REPEAT":    "write its line as `command`, with {i} for the index and `params: {i: {range: [FIRST, LAST]}}`",
	"PERENGINE": "run its command in the job script, before or after farmrun",
}

// checkComment refuses a comment that is another farm's directive, without which the lines would
// run wrong. One for a scheduler, such as #SBATCH, changes no line and is a comment.
func checkComment(comment string) error {
	words := append(strings.Fields(comment), "")
	var farm, remedy string
	switch {
	case strings.EqualFold(words[0], "#DISBATCH"):
		farm = "disBatch"
		remedy = disBatchRemedies[strings.ToUpper(words[1])]
	case words[0] == "#SWARM" && strings.HasPrefix(words[1], "-"): // "#swarm -f FILE" is a common note of how to submit
		farm = "swarm"
		remedy = "set `cpus` for -t and `timeout` for --time, and load modules and ask for memory in the job script"
	}
	if remedy == "" {
		return nil
	}
	return fmt.Errorf("%s %s is a directive of %s, which farmrun does not follow; %s. To keep it as a comment, put a space after the #",
		words[0], words[1], farm, remedy)
}
