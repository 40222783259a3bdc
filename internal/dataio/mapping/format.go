package mapping

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Format says where another tool's export keeps the fields of an event. Its paths
// match in any letter case and with any word breaks, and lead into JSON held in text.
type Format struct {
	// Fields gives the paths that may hold each field. The first that has a value does.
	Fields map[string][]string `yaml:"fields"`
	// Guest holds the id that a player has before logging in. It is joined to theirs by an alias.
	Guest string `yaml:"guest"`
	// None lists what the tool writes for no session.
	None []string `yaml:"none"`
	// Types renames types of event.
	Types map[string]string `yaml:"types"`
	// Skip leaves out the records that have one of these values at a path.
	Skip map[string][]string `yaml:"skip"`
	// Pairs names lists of {"key":...,"value":...}, which are read as objects.
	Pairs []string `yaml:"pairs"`
	// Lift names objects whose members become fields. The first to give a name keeps it.
	Lift []string `yaml:"lift"`
	// Ignore lists paths to leave out.
	Ignore []string `yaml:"ignore"`
	// Private lists names of members to leave out at any depth. A * at the start stands for any text.
	Private []string `yaml:"private"`
	// Rules take fields from other paths, in some records.
	Rules []Rule `yaml:"rules"`
	// Passive lists the types of event that are logged while nobody plays.
	Passive []string `yaml:"passive"`
	// Context gives the paths that may hold each member of a session's context.
	Context map[string][]string `yaml:"context"`
	// AddSessionStarts is for a tool that need not log the start of a session, which carries the context.
	AddSessionStarts bool `yaml:"add_session_starts"`
	// Experiments says where a record names its player's variants.
	Experiments []Experiments `yaml:"experiments"`
	// Columns are the headings by which to know the header of a table. With none, the export is JSON.
	Columns []string `yaml:"columns"`

	skipPaths []string // in order
}

// Rule takes Fields from other paths in the records that have one of the values of When at its path.
type Rule struct {
	When   map[string][]string `yaml:"when"`
	Fields map[string][]string `yaml:"fields"`
}

// Experiments gives either the paths of one Experiment and its Variant, or an object
// In which each member whose name matches Named is an experiment, with the variant as its value.
// If Named has a group, that part of the name is the experiment's id.
type Experiments struct {
	Experiment string         `yaml:"experiment"`
	Variant    string         `yaml:"variant"`
	In         string         `yaml:"in"`
	Named      *regexp.Regexp `yaml:"named"`
}

//go:embed formats/*.yaml
var formats embed.FS

var formatNames = []string{"firebase", "ga4", "gameanalytics", "playfab", "unity", "amplitude"}

// maxFormatBytes is far more than a mapping needs.
const maxFormatBytes = 64 << 10

// LoadFormat returns a built-in format by its name, or else reads a YAML file.
func LoadFormat(name string) (*Format, error) {
	builtIn := strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(name))
	builtIn = strings.NewReplacer("firebase", "ga4", "unityanalytics", "unity").Replace(builtIn)
	data, err := formats.ReadFile("formats/" + builtIn + ".yaml")
	if err != nil {
		data, err = os.ReadFile(name)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%q is neither a file nor a known format (%s)", name, strings.Join(formatNames, ", "))
	case err != nil:
		return nil, err
	case len(data) > maxFormatBytes:
		return nil, fmt.Errorf("%s is larger than %d KiB, so it is not a format's mapping", name, maxFormatBytes>>10)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	format := new(Format)
	if err := decoder.Decode(format); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, e := range format.Experiments {
		if (e.In == "" || e.Named == nil) && (e.In != "" || e.Experiment == "" || e.Variant == "") {
			return nil, fmt.Errorf("%s: an item of experiments needs experiment and variant, or else in and named", name)
		}
	}
	format.skipPaths = slices.Sorted(maps.Keys(format.Skip))
	return format, nil
}

// FormatOf returns the name of the built-in format that a record with these names at its top is in, or "".
func FormatOf(names []string) string {
	r := new(Record)
	for _, name := range names {
		r.members = append(r.members, member{name: name})
	}
	for _, sign := range formatSigns {
		if !slices.ContainsFunc(sign[1:], func(name string) bool { return r.top(name) == nil }) {
			return sign[0]
		}
	}
	return ""
}

// formatSigns has a format's name, and then names that only its records have together.
var formatSigns = [][]string{
	{"firebase", "event_name", "event_timestamp", "user_pseudo_id"},
	{"gameanalytics", "arrival_ts", "data"},
	{"playfab", "EventName", "EntityId"}, {"playfab", "FullName_Name"}, {"playfab", "FullName", "Entity"},
	{"unity", "EVENT_NAME", "EVENT_JSON"},
	{"amplitude", "event_type", "amplitude_id"},
}
