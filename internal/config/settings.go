package config

import (
	"math"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/value"
)

// MaxSamples is the most points that a sweep may draw.
const MaxSamples = 100_000_000

// To add a setting, give it a field in Config and a row in settings, and a row in docs/config.md.

// A Config is a campaign's settings, with defaults filled in. Its paths are absolute.
// A limit that is not set is zero.
type Config struct {
	Path, Dir string
	// SweepCopies is no setting: it is where sweep.Copy has saved the sweep's files for this run, or "".
	SweepCopies string

	Name        string
	Program     string
	Task        string
	Command     Command
	Commands    string
	Resident    Command
	Python      Function
	Interpreter Command
	Output      string // text, json or none
	MaxOutput   int64
	Pipefail    bool

	Workdir           string // config, out or scratch
	Templates, Inputs []File
	Out               string // a pattern, from the config's folder unless it is absolute
	Extract           []Extract
	Logs              bool
	Depends           Depends

	Params   []Param
	Table    Table
	Zips     []Zip
	Where    string
	Encoding string // of the table, lines and commands files; "" for UTF-8
	Types    map[string]value.Type
	Assume   map[string]value.Value
	Samples  int64
	Sampling string // random or lhs
	Repeat   int64
	Seed     int64

	Objective Objective

	Store  string // sqlite:ABSPATH, or a PostgreSQL URL or keyword string; see RedactStore
	Sinks  []Sink
	Shared []Shared

	Retries           int
	Timeout, Walltime time.Duration
	StopSignal        syscall.Signal
	StopGrace         time.Duration
	MaxFailures       int64
	Isolation         string // process or none
	Queue, Spool      int64
	Fanout            int
	Metrics           string // host:port, or ""
	Size

	Stages []*Config // in the order in which they run; nil if the campaign has none
	// These are a stage's.
	Stage    string
	Upstream *Config // the stage whose results it reads, or nil
	Gather   string  // that one's name, if it reads them in groups
	By       []string

	// Notices are for the user to read; none of them stops a run.
	Notices []string

	top      *Config // of a stage
	after    string
	file     string           // the config's path as the user gave it
	place    string           // of the settings that were not written: the file, or a stage's line
	nodes    map[string]*node // by setting: what was written, wherever that was
	snapshot *Snapshot
}

// A setting is one key of the config.
type setting struct {
	key       string
	byDefault string // as a user would type it; "" leaves the field zero
	unsetWord string // such as none or auto, which leaves the field zero too
	doc       string
	form
}

// defaultNode returns the default, which alone of all nodes has no source.
func (s *setting) defaultNode() *node { return &node{text: s.byDefault} }

// orDefault returns the default in place of nil, a null, or the word that unsets the setting.
func (s *setting) orDefault(n *node) *node {
	if n == nil || n.isNull() || s.unsetWord != "" && n.kind == scalarNode && strings.EqualFold(n.text, s.unsetWord) {
		return s.defaultNode()
	}
	return n
}

// A form is a kind of value: how to read it into a Config, and its JSON Schema.
type form struct {
	read   func(c *Config, key string, n *node) error
	schema object
}

type object = map[string]any

// settings is the one list of keys. Each row gives a key its default, its FARM_ variable, its
// --set flag, its check, and its place in the record and the schema.
var settings = sync.OnceValue(func() []setting {
	const most = math.MaxInt64
	return []setting{
		{"name", "", "", "The campaign, and its table. By default the file's name, or for config.yaml its folder's.", form{readName, textSchema()}},
		{"program", "", "", "A Go package directory, which is built for you, or a built program.", path(func(c *Config) *string { return &c.Program })},
		{"task", "", "", "Which of the program's functions to run.", text(func(c *Config) *string { return &c.Task })},
		{"python", "", "", "A Python function, as FILE.py:FUNCTION or package.module:FUNCTION.", form{readPython, textSchema()}},
		{"interpreter", "python3", "", "The Python to run it with: a program, or a list such as [apptainer, exec, img.sif, python3].", form{readInterpreter, commandSchema()}},
		{"resident", "", "", "A shell line or a list: a program that each slot starts once, and gives a task a line.", command(func(c *Config) *Command { return &c.Resident })},
		{"command", "", "", "A shell line, or a list that runs without a shell. {name} stands for a parameter.", command(func(c *Config) *Command { return &c.Command })},
		{"commands", "", "", "A file of shell lines, one task each.", path(func(c *Config) *string { return &c.Commands })},
		{"output", "text", "", "What becomes of a command's stdout.", choice(func(c *Config) *string { return &c.Output }, "text", "json", "none")},
		{"max_output", "16MiB", "", "The most stdout that a command may write.", size(func(c *Config) *int64 { return &c.MaxOutput }, 1, 250<<20)},
		{"pipefail", "true", "", "Whether a pipeline fails when any of its commands does, unless that died of a closed pipe.", boolean(func(c *Config) *bool { return &c.Pipefail })},
		{"workdir", "config", "", "Where a command runs: in the config's folder, in {_out} or in {_scratch}.", choice(func(c *Config) *string { return &c.Workdir }, "config", "out", "scratch")},
		{"templates", "", "", "Files that are copied into the task's folder with their placeholders filled. A list, or a map of new name to file.", files(func(c *Config) *[]File { return &c.Templates })},
		{"inputs", "", "", "Files or folders that are linked into the task's folder. A list, or a map of new name to file.", files(func(c *Config) *[]File { return &c.Inputs })},
		{"out", "", "", "The lasting place of a task's folder, with placeholders, such as runs/T{T}/{_replicate}.", form{readOut, textSchema()}},
		{"extract", "", "", "A column for each entry: the first group of a pattern's last match in stdout, or in a file of the task's folder.", form{readExtract, extractSchema()}},
		{"logs", "false", "", "Whether all of stdout and stderr is kept in {_out}, as stdout.log and stderr.log.", boolean(func(c *Config) *bool { return &c.Logs })},
		{"depends", "", "", "Further files, folders or patterns whose content the results depend on; or false, for none at all.", form{readDepends, dependsSchema()}},
		{"params", "", "", "The sweep: the product of all entries, the last varying fastest.", form{readParams, mapOf(paramSchema())}},
		{"table", "", "", "A set of parameters in each row: a CSV, TSV, JSON, JSON Lines, YAML or Parquet file, or a list of maps.", form{readTable, tableSchema()}},
		{"table_format", "", "auto", "The table's format: csv with any delimiter; json, which includes JSON Lines; yaml; or parquet.", choice(func(c *Config) *string { return &c.Table.Format }, "csv", "json", "yaml", "parquet")},
		{"table_delimiter", "", "auto", "What separates the table's cells.", mark(func(c *Config) *byte { return &c.Table.Delimiter }, ",;\t| ", "comma", "semicolon", "tab", "bar", "space")},
		{"table_decimal", "", "auto", "The decimal mark of the table's numbers.", mark(func(c *Config) *byte { return &c.Table.Decimal }, ".,", "point", "comma")},
		{"table_header", "", "auto", "The line that names the table's columns.", whole(func(c *Config) *int { return &c.Table.Header }, 1, 1000)},
		{"table_columns", "", "", "The names of the columns, for a table with no header.", form{readTableColumns, object{"type": "array", "items": textSchema(), "minItems": 1}}},
		{"table_comments", "", "auto", "Whether the table's rows that start with # are skipped.", form{readTableComments, object{"type": "boolean"}}},
		{"zip", "", "", "Lists of parameters that vary together, such as [[mesh, dt]].", form{readZip, zipSchema()}},
		{"where", "", "", "An expression: only the points for which it holds are run.", text(func(c *Config) *string { return &c.Where })},
		{"encoding", "", "auto", "The encoding of the table, lines and commands files.", choice(func(c *Config) *string { return &c.Encoding }, file.Encodings()...)},
		{"types", "", "", "A parameter's type, where guessing would go wrong.", form{readTypes, mapOf(object{"enum": typeNames})}},
		{"assume", "", "", "For a parameter added later, the value that earlier tasks had.", form{readAssume, mapOf(object{})}},
		{"samples", "", "", "How many points to draw for the drawn parameters.", whole(func(c *Config) *int64 { return &c.Samples }, 1, MaxSamples)},
		{"sampling", "random", "", "How points are drawn: independently, or as a Latin hypercube.", choice(func(c *Config) *string { return &c.Sampling }, "random", "lhs")},
		{"repeat", "1", "", "Replicates of every point.", whole(func(c *Config) *int64 { return &c.Repeat }, 1, 1<<62)},
		{"seed", "0", "", "The campaign's random seed.", whole(func(c *Config) *int64 { return &c.Seed }, math.MinInt64, most)},
		{"objective", "", "", "The result by which status and report name the best task: {minimise: NAME} or {maximise: NAME}.", form{readObjective, objectiveSchema()}},
		{"stages", "", "", "The steps of a study, by name. Each has settings of its own, with the top level's as defaults.", form{checkStages, object{"type": "object"}}},
		{"after", "", "", "In a stage: the stage for each of whose results it has a task.", upstream(func(c *Config) *string { return &c.after })},
		{"gather", "", "", "In a stage: the stage whose results it takes in groups.", upstream(func(c *Config) *string { return &c.Gather })},
		{"by", "", "", "The parameters that the results of one group have in common.", form{readBy, object{"anyOf": []object{textSchema(), listSchema()}}}},
		{"store", "", "", "A PostgreSQL URL or keyword string, or sqlite:PATH. By default sqlite:NAME.db.", form{readStore, textSchema()}},
		{"sinks", "", "", "Where results go besides the store.", form{readSinks, sinksSchema()}},
		{"shared", "", "", "Files, by name, that are delivered once to every host.", form{readShared, mapOf(textSchema())}},
		{"retries", "2", "", "Further attempts after a failure.", whole(func(c *Config) *int { return &c.Retries }, 0, 1_000_000)},
		{"timeout", "", "none", "The limit for one attempt, such as 90s or 01:30:00.", duration(func(c *Config) *time.Duration { return &c.Timeout })},
		{"max_failures", "", "none", "Give up after this many failed tasks in one run.", whole(func(c *Config) *int64 { return &c.MaxFailures }, 1, most)},
		{"walltime", "", "none", "Stop cleanly within this time. By default the batch job's end, where known.", duration(func(c *Config) *time.Duration { return &c.Walltime })},
		{"stop_signal", "", "", "The signal that a running task gets when the run stops, such as USR1. By default TERM.", form{readStopSignal, textSchema()}},
		{"stop_grace", "", "", "How long a task has after that signal, to write its checkpoint.", duration(func(c *Config) *time.Duration { return &c.StopGrace })},
		{"slots", "1", "", "Tasks that one rank runs at once.", whole(func(c *Config) *int { return &c.Slots }, 1, 4096)},
		{"ranks", "1", "", "The ranks, all on one host, on which {_mpirun} starts a command's MPI program.", form{readRanks, object{"type": "integer", "minimum": 1, "maximum": maxRanks}}},
		{"cpus", "1", "", "Cores for each slot, or for each of its ranks.", whole(func(c *Config) *int { return &c.CPUs }, 1, 4096)},
		{"gpus", "0", "", "GPUs for each slot, or a part of one: with 0.25, four slots share a GPU.", form{readGPUs, gpusSchema()}},
		{"isolation", "process", "", "Whether task functions run in a child process of the rank.", choice(func(c *Config) *string { return &c.Isolation }, "process", "none")},
		{"queue", "", "auto", "The most memory for results waiting to be stored. By default 64MiB, or 4KiB for each slot if that is more.", size(func(c *Config) *int64 { return &c.Queue }, 1<<10, 1<<40)},
		{"spool", "1GiB", "", "The most disk space for results waiting while the store is away.", size(func(c *Config) *int64 { return &c.Spool }, 1<<10, 1<<50)},
		{"fanout", "", "auto", "The most ranks that report to one rank.", whole(func(c *Config) *int { return &c.Fanout }, 2, 1_000_000)},
		{"metrics", "", "off", "An address for Prometheus to scrape, such as localhost:9090.", form{readMetrics, textSchema()}},
	}
})

func findSetting(key string) *setting {
	all := settings()
	for i := range all {
		if all[i].key == key {
			return &all[i]
		}
	}
	return nil
}

func settingNames() []string {
	var names []string
	for _, s := range settings() {
		names = append(names, s.key)
	}
	return names
}
