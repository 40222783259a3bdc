package storytext

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/check"
	"github.com/questlog/questlog/irl/storymap"
)

// How much of a list is written. JSON has all of it.
const (
	findingsShown = 30
	routeShown    = 40
)

var trapNames = map[check.Kind]string{check.DeadEnd: "Dead end", check.Loop: "Loop with no way out", check.RuntimeError: "Runtime error"}

// Check writes what a check found.
func Check(w io.Writer, s *story.Story, r *check.Report) {
	w = plaintext.NewWriter(w)
	fmt.Fprintf(w, "Story %s (%s, version %s)\n", s.ID, s.Kind, s.Version)
	writeCoverage(w, s, r)
	writeTraps(w, s, r)
	if len(r.Unreachable)+len(r.NotReached) == 0 && len(r.Assumptions) == 0 && !s.SkipsConditions {
		fmt.Fprintln(w, "\nAll of it can be reached.")
	}
	writeContent(w, "Behind a condition that check cannot test", r.Guarded)
	writeContent(w, "Cannot be reached", r.Unreachable)
	title := "Not reached in what was covered"
	if s.ComputesNames {
		title = "No link leads here, though a name that the story computes may"
	}
	// Much text is missed by a check that stops early, and says little.
	withoutText := slices.DeleteFunc(slices.Clone(r.NotReached), func(c check.Content) bool { return c.Kind == check.Text })
	writeContent(w, title, withoutText)
	if n := len(r.NotReached) - len(withoutText); n > 0 {
		fmt.Fprintf(w, "\n%s: %s of text, which --format json lists.\n", title, display.Plural(n, "piece"))
	}
}

func writeTraps(w io.Writer, s *story.Story, r *check.Report) {
	switch {
	case len(r.Traps)+len(r.Unconfirmed) > 0:
	case s.SkipsConditions:
		fmt.Fprintln(w, "\nThe links have no trap, if their conditions can all be met.")
	case r.Coverage.Complete:
		fmt.Fprintln(w, "\nNo traps.")
	default:
		fmt.Fprintln(w, "\nFound no trap in what was covered.")
	}
	line := func(t check.Trap) string {
		return fmt.Sprintf("%s in %s: %s\n    %s", trapNames[t.Kind], placed(t.Place, t.Position), t.Message, routeText(s, t))
	}
	fresh := slices.DeleteFunc(slices.Clone(r.Traps), func(t check.Trap) bool { return t.Accepted })
	writeList(w, "Traps", fresh, line)
	if len(r.Traps) == check.MaxTraps {
		fmt.Fprintf(w, "  No more than %d are looked for.\n", check.MaxTraps)
	}
	if len(fresh) > 0 {
		fmt.Fprintln(w, "  To play one: save this check with --format json, then questlog play STORY --route FILE --trap PLACE")
	}
	accepted := slices.DeleteFunc(slices.Clone(r.Traps), func(t check.Trap) bool { return !t.Accepted })
	writeList(w, "Accepted by the baseline", accepted, func(t check.Trap) string { return trapNames[t.Kind] + " in " + t.Place })
	writeList(w, "Traps that some draws would lead to, though no seed that was tried does", r.Unconfirmed, line)
}

func writeCoverage(w io.Writer, s *story.Story, r *check.Report) {
	c := r.Coverage
	switch states := display.Plural(c.States, "state"); {
	case c.Steered > 0 && c.Stopped:
		fmt.Fprintf(w, "Too many states to cover them all: went through %s, then steered %s towards what was new. --max-states goes further.\n",
			states, display.Plural(c.Steered, "turn"))
	case c.Stopped:
		fmt.Fprintf(w, "Stopped at the limit: covered %s, and left at least %s more. --max-states raises it.\n", states, display.Commas(c.Unexplored))
	case c.Complete && len(s.Entries) > 0:
		fmt.Fprintf(w, "Covered the whole story, one conversation at a time: %s.\n", states)
	case c.Complete && !s.SkipsConditions:
		fmt.Fprintf(w, "Covered the whole story: %s.\n", states)
	case s.Kind == story.Twine && s.ComputesNames:
		fmt.Fprintf(w, "Covered %s. Where code computes a link's target, it was not followed.\n", states)
	case c.Steered > 0:
		fmt.Fprintf(w, "Covered %s. Some turns have too many outcomes to try them all, and were sampled.\n", states)
	default:
		fmt.Fprintf(w, "Covered %s.\n", states)
	}
	fmt.Fprintf(w, "Reached %d of %s", c.Passages.Reached, display.Plural(c.Passages.Total, passageNoun(s)))
	if c.Choices.Total > 0 {
		fmt.Fprintf(w, " and %d of %s", c.Choices.Reached, display.Plural(c.Choices.Total, "choice"))
	}
	if fmt.Fprint(w, ". "); len(r.Endings) == 0 {
		fmt.Fprintln(w, "No ending was reached.")
	} else {
		fmt.Fprintf(w, "Endings: %s.\n", display.Shorten(strings.Join(r.Endings, ", "), 400))
	}
	if s.Kind == story.Twine {
		fmt.Fprintln(w, "Macros are not run, so every link counts as offered.")
	}
	for _, assumption := range r.Assumptions {
		fmt.Fprintln(w, assumption)
	}
}

func passageNoun(s *story.Story) string {
	if s.Kind == story.World {
		return "room"
	}
	return "passage"
}

func placed(name string, at story.Position) string {
	if at.Line == 0 {
		return name
	}
	return fmt.Sprintf("%s (%s)", name, at)
}

func routeText(s *story.Story, t check.Trap) string {
	var steps []string
	for _, step := range t.Steps[:min(len(t.Steps), routeShown)] {
		var given []string
		for _, values := range []map[string]any{step.Variables, step.Externals} {
			for _, name := range slices.Sorted(maps.Keys(values)) {
				given = append(given, fmt.Sprint(name, " = ", values[name]))
			}
		}
		words := display.Shorten(strings.TrimPrefix(step.String(), story.Choose+" "), 40)
		if given != nil {
			steps = append(steps, words+" ["+display.Shorten(strings.Join(given, ", "), 80)+"]")
		} else if step.Verb != story.Start {
			steps = append(steps, words)
		}
	}
	if len(t.Steps) > routeShown {
		steps = append(steps, fmt.Sprintf("and %d more", len(t.Steps)-routeShown))
	}
	seed := ""
	if t.Seed != nil && s.Random {
		seed = fmt.Sprintf(", with --seed %d", *t.Seed)
	}
	if len(steps) == 0 {
		return "The story begins with it" + seed + "."
	}
	return "To get there" + seed + ": " + strings.Join(steps, " > ")
}

func writeList[T any](w io.Writer, title string, items []T, line func(T) string) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s (%d)\n", title, len(items))
	for _, item := range items[:min(len(items), findingsShown)] {
		fmt.Fprintf(w, "  %s\n", line(item))
	}
	if len(items) > findingsShown {
		fmt.Fprintf(w, "  and %d more, which --format json lists\n", len(items)-findingsShown)
	}
}

// writeContent writes a list for each kind of content.
func writeContent(w io.Writer, title string, content []check.Content) {
	byKind := map[check.Kind][]check.Content{}
	for _, c := range content {
		byKind[c.Kind] = append(byKind[c.Kind], c)
	}
	for _, kind := range []struct {
		check.Kind
		name string
	}{{check.Ending, "endings"}, {check.PlotPoint, "plot points"}, {check.Passage, "passages"}, {check.Choice, "choices"}, {check.Text, "text"}} {
		writeList(w, title+": "+kind.name, byKind[kind.Kind], contentLine)
	}
}

func contentLine(c check.Content) string {
	line := placed(c.Place, c.Position)
	if c.Kind == check.Choice || c.Kind == check.Text {
		line += ": " + plaintext.Line(display.Shorten(c.Text, 70))
	}
	if number := strings.TrimPrefix(c.Key, c.Place+"/"+c.Text); number != "" {
		line += " (" + number + " with this text)"
	}
	if c.Accepted {
		line += " (in the baseline)"
	}
	if c.Players > 0 {
		line += " (" + display.Commas(c.Players) + " came near)"
	}
	return line
}

// Players writes where players quit, and what none has seen.
func Players(w io.Writer, p *storymap.Players) {
	w = plaintext.NewWriter(w)
	fmt.Fprintf(w, "\nOf %s, %s reached an ending and %s quit.", display.Plural(p.Traces, "playthrough"), display.Commas(p.Finished), display.Commas(p.Quit))
	if p.Open > 0 {
		fmt.Fprintf(w, " The other %s may still be going on, or could not be followed to their end.", display.Commas(p.Open))
	}
	if fmt.Fprintln(w); len(p.Quits) > 0 {
		fmt.Fprintln(w, "\nWhere players quit")
	}
	for _, q := range p.Quits[:min(len(p.Quits), quitsShown)] {
		fmt.Fprintf(w, "  %s: %s of the %s who came there (%s; 95%% interval %s to %s)\n", q.Name(), display.Commas(q.Quit), display.Commas(q.Arrived),
			display.WholePercent(float64(q.Quit)/float64(q.Arrived)), display.WholePercent(q.QuitCI[0]), display.WholePercent(q.QuitCI[1]))
	}
	if len(p.Quits) > quitsShown {
		fmt.Fprintf(w, "  and %d more places, which --format json lists\n", len(p.Quits)-quitsShown)
	}
	if len(p.Unseen) == 0 {
		fmt.Fprintln(w, "\nPlayers have seen every part that the check reached.")
	}
	writeContent(w, "No player has seen", p.Unseen)
	writeList(w, "Offered, but never taken", p.Untaken, contentLine)
}

// Difference writes how an edit changed what a check finds.
func Difference(w io.Writer, oldVersion string, d check.Difference) {
	w = plaintext.NewWriter(w)
	if fmt.Fprintf(w, "\nAgainst version %s\n", oldVersion); len(d.NewTraps)+len(d.FixedTraps)+len(d.Gained)+len(d.Lost) == 0 {
		fmt.Fprintln(w, "Found no change in the traps or in what can be reached, as far as both were covered.")
	}
	trapLine := func(t check.Trap) string { return trapNames[t.Kind] + " in " + t.Place }
	writeList(w, "New traps", d.NewTraps, trapLine)
	writeList(w, "Traps that are gone", d.FixedTraps, trapLine)
	writeContent(w, "No longer reached", d.Lost)
	writeContent(w, "Newly reached", d.Gained)
}
