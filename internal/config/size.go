package config

import (
	"fmt"
	"math"
)

// A Size is what one worker takes of its host.
type Size struct {
	Slots       int
	Ranks       int // of each task's own MPI job
	CPUs        int // for each of those ranks
	GPUs        int // that each slot sees
	SlotsPerGPU int // above 1 where a slot has a part of its one GPU

	RanksPlace string // where Ranks was set, for messages
}

// Cores returns how many cores a slot takes.
func (s Size) Cores() int { return s.Ranks * s.CPUs }

// GPUsFor returns how many GPUs so many slots take.
func (s Size) GPUsFor(slots int) int { return (slots*s.GPUs + s.SlotsPerGPU - 1) / s.SlotsPerGPU }

// SlotsOn returns how many slots fit so many GPUs. GPUs must not be 0.
func (s Size) SlotsOn(gpus int) int { return gpus * s.SlotsPerGPU / s.GPUs }

// DescribeGPUs returns the value of the setting gpus.
func (s Size) DescribeGPUs() string {
	return fmt.Sprintf("%.4g", float64(s.GPUs)/float64(s.SlotsPerGPU))
}

const (
	maxRanks = 4096
	maxGPUs  = 1024
	minGPU   = 0.001
)

func readRanks(c *Config, key string, n *node) error {
	ranks, err := n.whole(key, 1, maxRanks)
	c.Ranks, c.RanksPlace = int(ranks), n.where()
	return err
}

func readGPUs(c *Config, key string, n *node) error {
	number, _ := n.number()
	_, isWhole := number.Int()
	switch part := number.Float(); {
	case isWhole:
		gpus, err := n.whole(key, 0, maxGPUs)
		c.GPUs, c.SlotsPerGPU = int(gpus), 1
		return err
	case part >= minGPU && part < 1:
		const rounding = 1e-9 // 1 / 0.1 must not fall short of 10
		c.GPUs, c.SlotsPerGPU = 1, int(math.Floor(1/part+rounding))
		return nil
	}
	return n.errorf("%s must be a whole number, or a part of one GPU from %v, such as 0.25 for four slots on each; not %v", key, minGPU, n)
}

func gpusSchema() object {
	return object{"anyOf": []object{
		{"type": "integer", "minimum": 0, "maximum": maxGPUs},
		{"type": "number", "minimum": minGPU, "maximum": 1},
	}}
}

// checkRanks refuses ranks where no launcher could be named.
func (c *Config) checkRanks() error {
	if c.Ranks == 1 || c.RunsCommands() || c.nodes["stages"] != nil {
		return nil
	}
	return c.nodes["ranks"].errorf(`"ranks" is for a "command" that starts an MPI program with {_mpirun}, and this campaign has none; ` +
		`the number of farmrun's own ranks is the flag -np`)
}
