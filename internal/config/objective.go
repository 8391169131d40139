package config

import (
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
)

// An Objective is the result by which one task is better than another. It is zero if there is none.
type Objective struct {
	Column   string
	Maximise bool
}

var directions = []string{"minimise", "maximise", "minimize", "maximize"}

// Better reports whether a is a better value than b.
func (o Objective) Better(a, b float64) bool { return o.Maximise && a > b || !o.Maximise && a < b }

func readObjective(c *Config, key string, n *node) (err error) {
	if n.kind != mapNode || len(n.keys) != 1 {
		return n.errorf("%s must name one result and a direction, as in {minimise: loss} or {maximise: score}, not %v", key, n)
	}
	direction := strings.ToLower(n.keys[0])
	if !slices.Contains(directions, direction) {
		return n.errorf("%s must be {minimise: NAME} or {maximise: NAME}, and has %s%s", key, quote(n.keys[0]), event.DidYouMean(direction, directions[:2]))
	}
	c.Objective.Maximise = strings.HasPrefix(direction, "max")
	c.Objective.Column, err = n.items[0].word("the result to " + direction)
	return err
}

func objectiveSchema() object {
	schema := mapOf(textSchema())
	schema["propertyNames"], schema["minProperties"], schema["maxProperties"] = object{"enum": directions}, 1, 1
	return schema
}
