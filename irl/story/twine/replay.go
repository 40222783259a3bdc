package twine

import (
	"slices"
	"strings"
	"unicode"

	"github.com/questlog/questlog/irl/story"
)

// Replay trusts the log over the graph: a step was taken in the passage that it
// names, among the links that it lists. It skips a step whose link the story does not
// have, and stops at a passage that is tagged as an ending.
func (g *graph) Replay(steps []story.Step) story.Path {
	var path story.Path
	here := g.land(g.beginnings(g.start), steps)
	for i, step := range steps {
		if step.Verb == story.Jump {
			if to := g.passageAt(story.Step{At: strings.Join(step.Args, " ")}, none); to == none {
				path.Impossible = append(path.Impossible, i)
			} else if !g.passages[here.passage].isTagged {
				here, path.Astray = g.at(to, here.passage, here.link, append(slices.Clip(here.passed), to)), false
			}
			continue
		}
		if g.passages[here.passage].isTagged && i > 0 && step.Verb != "" && g.passageAt(step, here.passage) == here.passage {
			break
		}
		if passage := g.passageAt(step, here.passage); passage != here.passage && passage != none {
			here = g.at(passage, here.passage, here.link, here.passed)
		}
		shown, chosen := g.read(here, &step)
		if step.Verb == "" && i == len(steps)-1 {
			here = shown
			break
		}
		if chosen == none || g.passageAt(step, here.passage) == none {
			path.Impossible = append(path.Impossible, i)
			continue
		}
		link := g.offered(shown)[chosen]
		path.States, path.Steps = append(path.States, shown.state()), append(path.Steps, i)
		path.Actions = append(path.Actions, story.Action{A: int32(chosen), B: int32(link)})
		here = g.after(here, link, steps[i:])
		path.Astray = len(step.Args) > 1 && g.passageAt(story.Step{At: step.Args[1]}, none) == none
	}
	path.States = append(path.States, here.state())
	return path
}

// passageAt returns the passage that a step names, or none if the story has no such one.
func (g *graph) passageAt(step story.Step, otherwise int) int {
	if step.At == "" {
		return otherwise
	}
	if passage, known := g.index[strings.TrimSpace(step.At)]; known {
		return passage
	}
	return none
}

// after returns where the link of the first of some steps led.
func (g *graph) after(from position, link int, steps []story.Step) position {
	landings, known := g.follow(from, link)
	next := steps[1:]
	if args := steps[0].Args; len(args) > 1 && (len(next) == 0 || next[0].At == "" || !known) {
		next, known = []story.Step{{At: args[1]}}, false
	}
	if len(next) > 0 && !known {
		if to := g.passageAt(next[0], none); to != none && !slices.ContainsFunc(landings, func(p position) bool { return p.passage == to }) {
			landings, _ = g.landings(from, link, []int{to})
		}
	}
	return g.land(landings, next)
}

// land picks the landing that the first of the following steps fits.
func (g *graph) land(landings []position, following []story.Step) position {
	if len(following) == 0 {
		return landings[0]
	}
	step := &following[0]
	return landings[max(0, slices.IndexFunc(landings, func(p position) bool {
		if step.At != "" {
			return g.passageAt(*step, none) == p.passage
		}
		text, _ := step.Text()
		return slices.ContainsFunc(g.offered(p), func(link int) bool { return g.fits(link, text) })
	}))]
}

// letters reduces a text to what markup leaves as it is.
func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// fits reports whether a logged text is a link's, or the name of its target.
func (g *graph) fits(link int, logged string) bool {
	l := &g.links[link]
	if story.SameText(logged, l.text) || letters(logged) != "" && letters(logged) == letters(l.text) {
		return true
	}
	target, known := g.index[strings.TrimSpace(logged)]
	return known && slices.Contains(l.targets, target)
}

// match finds the link that a player saw with a text. It prefers an exact text to
// a near one, and a link that is not among those taken to one that is.
func (g *graph) match(p position, logged string, taken []int) int {
	links := g.passages[p.passage].links
	for _, suits := range []func(link int) bool{
		func(link int) bool { return g.links[link].text == logged && !slices.Contains(taken, link) },
		func(link int) bool { return g.links[link].text == logged },
		func(link int) bool { return g.fits(link, logged) && !slices.Contains(taken, link) },
		func(link int) bool { return g.fits(link, logged) },
		func(link int) bool { return g.links[link].varies && !slices.Contains(taken, link) },
	} {
		if i := slices.IndexFunc(links, suits); i >= 0 {
			return links[i]
		}
	}
	// A passage that is included by a computed name may bring its links.
	if link, known := g.byText[logged]; known && g.includesByCode {
		return link
	}
	return none
}

// read gives p the links that a step lists, and finds the chosen one among them.
func (g *graph) read(p position, step *story.Step) (shown position, chosen int) {
	text, hasText := step.Text()
	link := none
	for i, logged := range step.Offered {
		offered := g.match(p, logged, p.offered)
		if offered != none && !slices.Contains(p.offered, offered) {
			p.offered = append(p.offered, offered)
		}
		if logged == text && (link == none || step.Index != nil && *step.Index == i) {
			link = offered
		}
	}
	if links := g.offered(p); link == none && len(step.Offered) == 0 && step.Index != nil && *step.Index >= 0 && *step.Index < len(links) {
		if !hasText || g.fits(links[*step.Index], text) {
			link = links[*step.Index]
		}
	}
	if link == none && hasText {
		link = g.match(p, text, nil)
	}
	if !strings.EqualFold(step.Verb, story.Choose) {
		return p, none
	}
	return p, slices.Index(g.offered(p), link)
}
