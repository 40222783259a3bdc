package twine

import (
	"fmt"
	"slices"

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
		l.gather(b.own[i])
		p.isEnding = p.isTagged || len(p.links)+len(p.redirects) == 0
		p.staysOpen = p.isEnding || len(p.links) > 0
		l.inFrame = true
		for _, other := range around {
			l.gather(other)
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

func (l *linker) gather(from *sourcePassage) {
	if l.work++; from == nil || l.seen[from] || l.work > MaxLinks {
		return
	}
	l.seen[from] = true
	p := &l.passages[l.passage]
	for _, m := range l.mentions[from] {
		switch l.work++; {
		case m.kind == include:
			l.gather(l.byName[m.target])
			for _, to := range m.targets {
				if to >= 0 {
					l.gather(l.own[to])
				}
			}
		case l.inFrame && m.targets[0] == l.passage: // a footer leaves out its link to the passage that it is on
		case m.kind == linkTo && m.targets[0] != none:
			l.addLink(m)
		case m.kind == redirectTo && !l.inFrame:
			p.redirects = append(p.redirects, m.targets...)
		}
	}
}

func (l *linker) addLink(m resolved) {
	p := &l.passages[l.passage]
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
	l.links = append(l.links, link{text: m.text, targets: slices.Clone(m.targets), missing: m.target, conditional: m.conditional, varies: looksLikeCode.MatchString(m.text)})
	l.story.Choices = append(l.story.Choices, story.Option{Key: key, Text: m.text, Passage: l.passage})
}
