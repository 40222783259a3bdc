package explore

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/person"
)

// A Query says which days and players are asked about. Its zero value is the latest UsualDays.
type Query struct {
	// To is the first moment left out.
	From, To time.Time
	// By is a field of the sessions' context to break figures down by.
	By string
	// Only has the values that each of some fields may have.
	Only map[string][]string
	// Players is NewPlayers or AllPlayers. If it is empty, a funnel is of the first and a metric of the second.
	Players string

	// Steps, if there are any, are a funnel that is not in the config. Within, unless 0, is how long a player has to get through one.
	Steps  []metric.Step
	Within time.Duration
}

// NewPlayers leaves out those who first played before a query's days, and AllPlayers does not.
const (
	NewPlayers = "new"
	AllPlayers = "all"
)

// Parameters are those that ParseQuery takes.
var Parameters = []string{"from", "to", "by", "only", "players", "step", "within"}

func mistake(format string, args ...any) error {
	return httpapi.Errorf(http.StatusBadRequest, format, args...)
}

// ParseQuery reads the parameters of a request. An empty one is as good as none. The error is an *httpapi.Error.
func ParseQuery(parameters url.Values) (q Query, err error) {
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		for i, value := range parameters[name] {
			switch value = strings.TrimSpace(value); {
			case !slices.Contains(Parameters, name):
				return q, mistake("there is no parameter %.40q: use %s", name, strings.Join(Parameters, ", "))
			case i > 0 && name != "only" && name != "step":
				return q, mistake("%s is given twice", name)
			case value == "":
			default:
				if err := q.set(name, value); err != nil {
					return q, mistake("%v", err)
				}
			}
		}
	}
	if !q.To.IsZero() && !q.From.Before(q.To) {
		return q, mistake("from must be before to, which is the first moment left out")
	}
	return q, nil
}

func (q *Query) set(name, value string) (err error) {
	switch name {
	case "from":
		q.From, err = report.ParseTime(name, value)
	case "to":
		q.To, err = report.ParseTime(name, value)
	case "by":
		q.By = fieldNamed(value)
	case "only":
		err = q.addOnly(value)
	case "players":
		if q.Players = strings.ToLower(value); q.Players != NewPlayers && q.Players != AllPlayers {
			err = mistake("players is %.40q: write new or all", value)
		}
	case "step":
		event, where, _ := strings.Cut(value, stepWhere)
		q.Steps = append(q.Steps, metric.Step{Event: strings.TrimSpace(event), Where: strings.TrimSpace(where)})
	case "within":
		var within config.Duration
		if within.UnmarshalYAML(&yaml.Node{Value: value}) != nil || within <= 0 {
			err = mistake("within is %.40q: write a length of time such as 30m, 24h or 7d", value)
		}
		q.Within = time.Duration(within)
	}
	return err
}

// fieldNamed takes a field as a condition would name it too.
func fieldNamed(name string) string {
	return strings.TrimPrefix(strings.TrimSpace(name), contextPrefix)
}

// nextPair finds a comma that starts another pair. One that does not is a part of a value, as in model=iPhone14,2.
var nextPair = regexp.MustCompile(`,[^,=]+=`)

func (q *Query) addOnly(pairs string) error {
	for pairs != "" {
		pair := pairs
		if pairs = ""; nextPair.MatchString(pair) {
			comma := nextPair.FindStringIndex(pair)[0]
			pair, pairs = pair[:comma], pair[comma+1:]
		}
		name, value, _ := strings.Cut(pair, "=")
		name, value = fieldNamed(name), strings.Trim(strings.TrimSpace(strings.TrimPrefix(value, "=")), `"`)
		if name == "" || value == "" || strings.ContainsAny(name, "!<>") {
			return mistake("only has %.60q: write a field of the context and its value, as in platform=ios", pair)
		}
		if q.Only == nil {
			q.Only = map[string][]string{}
		}
		if q.Only[name] = append(q.Only[name], value); len(q.Only) > person.MaxFields || len(q.Only[name]) > maxValues {
			return mistake("only may name up to %d fields, with %d values each", person.MaxFields, maxValues)
		}
	}
	return nil
}

const (
	// maxValues is how many a filter may allow for one field.
	maxValues = 300
	stepWhere = " where "
)

// StepText writes a step as the parameter step has it.
func StepText(s metric.Step) string {
	if s.Where == "" {
		return s.Event
	}
	return s.Event + stepWhere + s.Where
}
