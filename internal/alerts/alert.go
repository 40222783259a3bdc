// Package alerts acts on the stored verdicts: it tells a receiver of each change, shows them to
// Prometheus, and stops a harmful variant where its experiment asks for that.
package alerts

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/display"
)

// Status is where a running experiment stands, by its stored verdict.
type Status struct {
	Experiment string
	// Outcome is the verdict's, and Decided is set if that is one to act on.
	Outcome  string
	Decided  bool
	Headline string
	// Harmful names the variants that are shown to be worse, and Stopped those of them that are no longer served.
	Harmful, Stopped []string
	// Failed has what each failed health check says, by its name.
	Failed map[string]string
}

// told is what a receiver last heard of an experiment.
type told struct {
	Version    int    `json:"version"`
	Receiver   string `json:"receiver"`
	Experiment string `json:"experiment"`
	// Count is how many alerts it has had about it.
	Count   int      `json:"count"`
	Outcome string   `json:"outcome,omitempty"`
	Harmful []string `json:"harmful,omitempty"`
	Failed  []string `json:"failed,omitempty"`
}

// Alert is the body of a POST. Slack shows its Text, and passes over the rest.
type Alert struct {
	Text       string `json:"text"`
	Experiment string `json:"experiment"`
	Outcome    string `json:"outcome"`
	// Kind is harm, health or verdict: the gravest of what is new.
	Kind         string   `json:"kind"`
	Harmful      []string `json:"harmful"`
	Stopped      []string `json:"stopped"`
	FailedChecks []string `json:"failed_checks"`
	URL          string   `json:"url,omitempty"`
}

// next returns the alert that a receiver is owed, which is nil if nothing is new, and what it will then have been told.
// Each variant's harm and each failed check is told once, so that one which comes and goes does not flood anyone.
func (before told) next(s Status, site string) (*Alert, told) {
	after := before
	after.Count, after.Harmful, after.Failed = before.Count+1, union(before.Harmful, s.Harmful), union(before.Failed, slices.Collect(maps.Keys(s.Failed)))
	if s.Decided {
		after.Outcome = s.Outcome
	}
	a := &Alert{Experiment: s.Experiment, Outcome: s.Outcome, Harmful: union(s.Harmful), Stopped: union(s.Stopped), FailedChecks: union(slices.Collect(maps.Keys(s.Failed)))}
	lines := []string{s.Experiment + ": " + s.Headline}
	switch {
	case len(after.Harmful) > len(before.Harmful):
		a.Kind = "harm"
	case len(after.Failed) > len(before.Failed):
		a.Kind = "health"
	case after.Outcome != before.Outcome:
		a.Kind = "verdict"
	default:
		return nil, before
	}
	for _, variant := range a.Harmful {
		if slices.Contains(s.Stopped, variant) {
			lines = append(lines, fmt.Sprintf("%s is shown to do harm, and has been stopped: its players get the control.", variant))
		} else {
			lines = append(lines, fmt.Sprintf("%s is shown to do harm, and is still being served.", variant))
		}
	}
	for _, check := range a.FailedChecks {
		lines = append(lines, s.Failed[check])
	}
	if a.Text = slackText.Replace(display.Shorten(strings.Join(lines, "\n"), 3000)); site != "" {
		a.URL = strings.TrimSuffix(site, "/") + "/experiment?id=" + url.QueryEscape(s.Experiment)
		a.Text += "\n" + a.URL
	}
	return a, after
}

// slackText keeps a name such as <!channel> from being taken for a command.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// union is sorted, and never nil.
func union(lists ...[]string) []string {
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))...)
}
