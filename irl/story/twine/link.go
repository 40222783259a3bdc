package twine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

func (b *builder) linkPassages() error {
	var around []*sourcePassage
	for i := range b.source.passages {
		if p := &b.source.passages[i]; p.name == "PassageHeader" || p.name == "PassageFooter" || p.hasTag("header", "footer") {
			around = append(around, p)
		}
	}
	for i := range b.passages {
		p := &b.passages[i]
		l := &linker{builder: b, passage: i, seen: map[*sourcePassage]bool{}, sameText: map[string][]int{}}
		l.gather(b.own[i], use{})
		// What a story starts with is not its ending, whatever its tags are for.
		p.isTagged = p.isTagged && (i != b.start || len(p.links)+len(p.redirects) == 0)
		if !p.isTagged && len(p.links)+len(p.redirects) == 0 && movesOn.MatchString(b.own[i].text) {
			p.movesOn = true
			l.leadAnywhere(b.namedIn(b.own[i].text))
		}
		p.isEnding = p.isTagged || len(p.links)+len(p.redirects) == 0
		p.staysOpen = p.staysOpen || p.isEnding || len(p.links) > 0
		l.inFrame = true
		for _, other := range around {
			l.gather(other, use{})
		}
		if b.work > MaxLinks {
			return fmt.Errorf("the story has more than the limit of %d links", MaxLinks)
		}
	}
	return nil
}

// linker gathers the links of one passage.
type linker struct {
	*builder
	passage  int
	seen     map[*sourcePassage]bool
	sameText map[string][]int
	inFrame  bool // in a header or a footer
}

// use is how a passage or a widget is included.
type use struct {
	guarded bool
	named   []int // the passages that a widget's arguments name
}

func (l *linker) gather(from *sourcePassage, how use) {
	if l.work++; from == nil || l.seen[from] || l.work > MaxLinks {
		return
	}
	l.seen[from] = true
	p := &l.passages[l.passage]
	for _, m := range l.mentions[from] {
		if m.guarded = m.guarded || how.guarded; len(how.named) > 0 && strings.Contains(m.target+m.text, "args") {
			m.targets = how.named
		}
		switch l.work++; {
		case m.kind == call && l.widgets[m.target] != nil:
			widget := l.widgets[m.target]
			isInside := l.seen[widget]
			l.gather(widget, use{m.guarded, m.targets})
			l.seen[widget] = isInside // another call may have other arguments
		case m.kind == call && !l.inFrame:
			l.leadAnywhere(m.targets)
		case m.kind == call:
		case m.kind == include:
			l.gather(l.byName[m.target], use{guarded: m.guarded})
			for _, to := range m.targets {
				if to >= 0 {
					l.gather(l.own[to], use{guarded: m.guarded})
				}
			}
		case l.inFrame && m.targets[0] == l.passage: // a footer leaves out its link to the passage that it is on
		case m.kind == linkTo && (m.target == anyStorylet || len(how.named) > 0 && looksLikeCode.MatchString(m.text)):
			l.addEach(m)
		case m.kind == linkTo && m.targets[0] != none:
			l.addLink(m)
		case m.kind == redirectTo && !l.inFrame && m.targets[0] == broken:
			m.text = m.target // as a link, so that check finds it
			l.addLink(m)
		case m.kind == redirectTo && !l.inFrame:
			l.noteWay(m)
			p.redirects = append(p.redirects, m.targets...)
		}
	}
}

// addEach adds a link for each target, named after it unless its text is known.
func (l *linker) addEach(m resolved) {
	for _, to := range m.targets {
		one := resolved{m.mention, []int{to}}
		if l.work++; to >= 0 && m.text == "" {
			one.text = l.passages[to].name
		}
		one.conditional = m.target == anyStorylet
		l.addLink(one)
	}
}

// leadAnywhere is for a passage whose script moves on by itself: to some passages, or else to any.
func (l *linker) leadAnywhere(targets []int) {
	p := &l.passages[l.passage]
	p.redirects, p.staysOpen, l.story.ComputesNames = append(append(p.redirects, targets...), computed), true, true
}

func (l *linker) noteWay(m resolved) {
	if p := &l.passages[l.passage]; m.guarded {
		l.story.SkipsConditions, p.hasConditions = true, true
	} else {
		p.plain = append(p.plain, m.targets...)
	}
}

func (l *linker) addLink(m resolved) {
	p := &l.passages[l.passage]
	l.noteWay(m)
	p.linksBack = p.linksBack || m.targets[0] == back
	for _, i := range l.sameText[m.text] {
		other := &l.links[i]
		if l.work += len(other.targets); slices.Equal(other.targets, m.targets) || other.conditional && m.conditional {
			for _, to := range m.targets {
				if !slices.Contains(other.targets, to) {
					other.targets = append(other.targets, to)
				}
			}
			if m.targets[0] == broken {
				other.missing = m.target
			}
			return
		}
	}
	i, key := len(l.links), p.name+"/"+m.text
	if l.sameText[m.text] = append(l.sameText[m.text], i); len(l.sameText[m.text]) > 1 {
		key = fmt.Sprintf("%s#%d", key, len(l.sameText[m.text]))
	}
	if _, taken := l.byText[m.text]; !taken {
		l.byText[m.text] = i
	}
	p.links = append(p.links, i)
	l.links = append(l.links, link{text: m.text, targets: slices.Clone(m.targets), missing: m.target, conditional: m.conditional, undoes: m.undoes, varies: looksLikeCode.MatchString(m.text)})
	l.story.Choices = append(l.story.Choices, story.Option{Key: key, Text: m.text, Passage: l.passage})
}
