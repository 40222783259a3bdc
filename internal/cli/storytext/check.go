package storytext

import (
	"fmt"
	"io"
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
	if len(r.Traps) == 0 && r.Coverage.Complete {
		fmt.Fprintln(w, "\nNo traps.")
	} else if len(r.Traps) == 0 {
		fmt.Fprintln(w, "\nNo traps in what was covered.")
	}
	writeList(w, "Traps", r.Traps, func(t check.Trap) string {
		return fmt.Sprintf("%s in %s: %s\n    %s", trapNames[t.Kind], placed(t.Place, t.Position), t.Message, routeText(t.Route))
	})
	if len(r.Unreachable) == 0 && len(r.NotReached) == 0 {
		fmt.Fprintln(w, "\nAll of it can be reached.")
	}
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

func writeCoverage(w io.Writer, s *story.Story, r *check.Report) {
	c := r.Coverage
	switch states := display.Plural(c.States, "state"); {
	case c.Stopped:
		fmt.Fprintf(w, "Stopped at the limit: covered %s, and left at least %s more. --max-states raises it.\n", states, display.Commas(c.Unexplored))
	case c.Complete:
		fmt.Fprintf(w, "Covered the whole story: %s.\n", states)
	case s.Kind == story.Twine:
		fmt.Fprintf(w, "Covered %s. Where code computes a link's target, it was not followed.\n", states)
	default:
		fmt.Fprintf(w, "Covered %s. Some turns draw too many random numbers to try them all, and were sampled.\n", states)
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
	if s.Kind == story.Twine && len(s.Endings) == 0 {
		fmt.Fprintln(w, `Every passage has a link: tag the last ones "ending", so that loops with no way out can be found.`)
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

func routeText(route []string) string {
	if len(route) == 0 {
		return "The story begins with it."
	}
	var steps []string
	for _, step := range route[:min(len(route), routeShown)] {
		steps = append(steps, display.Shorten(step, 40))
	}
	if len(route) > routeShown {
		steps = append(steps, fmt.Sprintf("and %d more", len(route)-routeShown))
	}
	return "To get there: " + strings.Join(steps, " > ")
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
	if c.Kind != check.Choice && c.Kind != check.Text {
		return placed(c.Place, c.Position)
	}
	line := placed(c.Place, c.Position) + ": " + plaintext.Line(display.Shorten(c.Text, 70))
	if number := strings.TrimPrefix(c.Key, c.Place+"/"+c.Text); number != "" {
		line += " (" + number + " with this text)"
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
		fmt.Fprintf(w, "  %s: %s of the %s who came there (%s; 95%% interval %s to %s)\n", q.Place, display.Commas(q.Quit), display.Commas(q.Arrived),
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
		fmt.Fprintln(w, "The edit changes neither the traps nor what can be reached.")
	}
	trapLine := func(t check.Trap) string { return trapNames[t.Kind] + " in " + t.Place }
	writeList(w, "New traps", d.NewTraps, trapLine)
	writeList(w, "Traps that are gone", d.FixedTraps, trapLine)
	writeContent(w, "No longer reached", d.Lost)
	writeContent(w, "Newly reached", d.Gained)
}
