package twine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

var (
	widgetPattern = regexp.MustCompile(`(?s)<<widget\s+["']?([\w-]+)[^>]*>>(.*?)<</widget>>`)
	macroAdded    = regexp.MustCompile(`Macro\.add\(\s*(\[[^\]]*\]|` + quoted + `)`)
	movesOn       = regexp.MustCompile(`Engine\.(?:play|backward)\(|data-passage|createInternalLink|state\.display\(|story\.show\(|\bgo\(`)
)

// findMacros reads the story's widgets, and the names of the macros that its scripts add if those may lead to a passage.
func (b *builder) findMacros() {
	b.widgets, b.movers = map[string]*sourcePassage{}, map[string]bool{}
	scripts := []string{b.source.script}
	for _, p := range b.source.passages {
		if p.hasTag("script") {
			scripts = append(scripts, p.text)
		}
		if p.hasTag("widget") {
			for _, match := range widgetPattern.FindAllStringSubmatch(p.text, -1) {
				b.widgets[match[1]] = &sourcePassage{name: "<<" + match[1] + ">>", text: match[2]}
			}
		}
	}
	for _, script := range scripts {
		added := macroAdded.FindAllStringSubmatchIndex(script, -1)
		for i, match := range added {
			end := len(script)
			if i+1 < len(added) {
				end = added[i+1][0]
			}
			for _, name := range quotedText.FindAllString(script[match[2]:match[3]], 100) {
				b.movers[unquote(name)] = movesOn.MatchString(script[match[1]:end])
			}
		}
	}
}

// markWays finds the passages that are only reached through an ending, and those that are only reached under a condition.
func (b *builder) markWays() {
	reach := func(next func(p *passage) []int) []bool {
		reached, queue := make([]bool, len(b.passages)), []int{b.start}
		for reached[b.start] = true; len(queue) > 0; queue = queue[1:] {
			for _, to := range next(&b.passages[queue[0]]) {
				if to >= 0 && !reached[to] {
					reached[to], queue = true, append(queue, to)
				}
			}
		}
		return reached
	}
	targets := func(p *passage) []int {
		targets := slices.Clone(p.redirects)
		for _, link := range p.links {
			targets = append(targets, b.links[link].targets...)
		}
		return targets
	}
	anyhow, plainly := reach(targets), reach(func(p *passage) []int { return p.plain })
	beforeEnding := reach(func(p *passage) []int {
		if p.isEnding {
			return p.redirects
		}
		return targets(p)
	})
	for i := range b.passages {
		b.passages[i].isEpilogue = anyhow[i] && !beforeEnding[i]
		b.story.Passages[i].Epilogue, b.story.Passages[i].Guarded = b.passages[i].isEpilogue, anyhow[i] && !plainly[i]
	}
	byMenu, leadsOn := reach(func(p *passage) []int {
		if p == &b.passages[b.start] {
			return append(targets(p), b.inMenus...)
		}
		return targets(p)
	}), false
	for i := range b.passages {
		if byMenu[i] && !anyhow[i] {
			b.story.Passages[i].Indirect = true
			leadsOn = leadsOn || slices.ContainsFunc(targets(&b.passages[i]), func(to int) bool { return to == broken || to >= 0 && !anyhow[to] })
		}
	}
	if leadsOn {
		b.story.Assumptions = append(b.story.Assumptions, "Passages that only a menu leads to were not checked for traps.")
	}
}

// noteLockedExits names the passages from which every way to an ending has a condition. Any of them may be a trap.
func (b *builder) noteLockedExits() {
	free, before := make([]bool, len(b.passages)), make([][]int, len(b.passages))
	var queue []int
	for i, p := range b.passages {
		// A way back, or one that code computes, gets the benefit of the doubt.
		leaves := len(b.story.Endings) == 0 && len(p.plain) > 0 || slices.ContainsFunc(p.plain, func(to int) bool { return to < 0 })
		if free[i] = p.isEnding || leaves || slices.Contains(p.redirects, computed); free[i] {
			queue = append(queue, i)
		}
		for _, to := range p.plain {
			if to >= 0 {
				before[to] = append(before[to], i)
			}
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, from := range before[queue[0]] {
			if !free[from] {
				free[from], queue = true, append(queue, from)
			}
		}
	}
	var locked []string
	for i, p := range b.passages {
		if !free[i] && p.hasConditions {
			locked = append(locked, fmt.Sprintf("%.60q", p.name))
		}
	}
	const named = 8
	if len(locked) > named {
		locked = append(locked[:named], fmt.Sprintf("%d more", len(locked)-named))
	}
	if locked != nil {
		b.story.Assumptions = append(b.story.Assumptions, "Every way on from "+strings.Join(locked, ", ")+" to an ending has a condition, which is taken to hold. If it does not, a player is stuck.")
	}
}

// noteDoubts says what is not understood: the story's format, or passages that only its code names.
func (b *builder) noteDoubts() {
	s := b.story
	if len(s.Endings) == 0 {
		s.Assumptions = append(s.Assumptions, `Every passage has a link: tag the last ones "ending", so that loops with no way out can be found.`)
	}
	if format := b.source.format; format != "" && !slices.Contains([]string{"harlowe", "sugarcube", "chapbook"}, strings.ToLower(format)) {
		doubt := fmt.Sprintf("The story format %.60q is not understood: only its [[links]] are read. Questlog knows Harlowe, SugarCube and Chapbook.", format)
		s.ComputesNames, s.Assumptions = true, append(s.Assumptions, doubt)
		b.warn(0, "the story format %.60q is not understood, so only its [[links]] are read", format)
	}
	mentioned := map[int]bool{b.start: true}
	for _, mentions := range b.mentions {
		for _, m := range mentions {
			for _, to := range m.targets {
				mentioned[to] = true
			}
		}
	}
	texts := []string{b.source.script}
	for _, p := range b.source.passages {
		if p.name != "StoryData" {
			texts = append(texts, p.text)
		}
	}
	for _, text := range texts {
		if s.ComputesNames {
			return
		}
		s.ComputesNames = slices.ContainsFunc(quotedText.FindAllString(text, -1), func(name string) bool {
			i, known := b.index[unquote(name)]
			return known && !mentioned[i]
		})
	}
}

// inspection goes on past the endings, to the passages that only they lead to.
type inspection struct{ *graph }

func (g *graph) Inspect() story.Inspection { return inspection{g} }

func (in inspection) Openings() ([]story.Opening, bool) { return in.graph.Openings(), false }

func (in inspection) MayStop(s story.State) bool {
	p := positionOf(s)
	return in.passages[p.passage].isEpilogue && p.failed == none
}

func (in inspection) Moves(s story.State, m *story.Moves) {
	p := positionOf(s)
	if here := &in.passages[p.passage]; here.isTagged && p.failed == none {
		for _, link := range here.links {
			if slices.ContainsFunc(in.links[link].targets, func(to int) bool { return to == broken || to >= 0 && in.passages[to].isEpilogue }) {
				p.offered = append(p.offered, link)
			}
		}
	}
	in.graph.Moves(p.state(), m)
}
