package launch

import (
	"fmt"
	"os"
	"strings"
)

func readHosts(path string) ([]Node, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the host file: %w", err)
	}
	nodes := parseHosts(string(text))
	if len(nodes) == 0 {
		return nil, fmt.Errorf("the host file %s names no host", path)
	}
	return nodes, nil
}

// parseHosts reads the host files of launchers and schedulers: a line is "a", "a:4",
// "a slots=4" or "a 4 queue". A line with no count is one core, and a host's lines add up.
func parseHosts(text string) []Node {
	var nodes []Node
	index := map[string]int{}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		name, after, _ := strings.Cut(fields[0], ":")
		cores := count(after)
		for _, field := range fields[1:] {
			if cores == 0 {
				cores = count(strings.TrimPrefix(field, "slots="))
			}
		}
		if _, seen := index[name]; !seen {
			index[name] = len(nodes)
			nodes = append(nodes, Node{Name: name})
		}
		nodes[index[name]].Cores += max(cores, 1)
	}
	return nodes
}
