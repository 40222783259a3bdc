package ink

import (
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// features are what a step can be liked for.
type features struct {
	list    []story.Feature
	globals []int32 // by global: its feature, or none
	items   []int32 // by list item
	tags    map[string]int32
	first   int32 // of taking the first of several choices
}

func (f *features) add(name, words string) int32 {
	f.list = append(f.list, story.Feature{Name: name, Words: words})
	return int32(len(f.list) - 1)
}

func (f *features) addKnot(name string) int32 {
	feature := f.add("knot:"+name, "reaching "+name)
	f.list[feature].OfPlace = true
	return feature
}

func (p *program) nameVariables() {
	f := &p.features
	f.globals = slices.Repeat([]int32{none}, len(p.initial))
	changesLists := false
	for _, in := range p.code {
		if in.op != opSet && in.op != opReference || in.flags&global == 0 || f.globals[in.arg] != none {
			continue
		}
		switch p.initial[in.arg].kind {
		case boolKind:
			f.globals[in.arg] = f.add("var:"+in.text, "making "+in.text+" true")
		case intKind, floatKind:
			f.globals[in.arg] = f.add("var:"+in.text, "raising "+in.text)
		case listKind:
			f.globals[in.arg], changesLists = f.add("var:"+in.text, "adding to "+in.text), true
		}
	}
	for i := 0; changesLists && i < len(p.lists.items); i++ {
		name := p.lists.fullName(int32(i))
		f.items = append(f.items, f.add("list:"+name, "gaining "+name))
	}
}

// nameTags gives a feature to the tags whose text is fixed. It returns the story's title, if a tag gives one.
func (p *program) nameTags() (title string) {
	var tags []string
	for i, in := range p.code {
		text := in.text
		if in.op == opBeginTag && p.code[i+1].op == opText && p.code[i+2].op == opEndTag {
			text = tidy(p.code[i+1].text)
		} else if in.op != opWholeTag {
			continue
		}
		key, rest, _ := strings.Cut(text, ":")
		switch key = strings.ToLower(key); {
		case in.in.passage != 0 || !slices.Contains([]string{"title", "author", "theme", "description"}, key):
			tags = append(tags, text)
		case key == "title":
			title = strings.TrimSpace(rest)
		}
	}
	p.features.tags = map[string]int32{}
	for _, tag := range story.MostUsed(tags, 1) {
		p.features.tags[tag] = p.features.add("tag:"+tag, "what is tagged "+tag)
	}
	return title
}

func (p *program) nameLabels(s *story.Story) {
	labels := s.AddLabels()
	p.features.first = int32(s.AddFirst())
	for i := range p.points {
		if point := &p.points[i]; point.option != none {
			point.label = int32(labels[point.option])
		}
	}
}

// arrival records a step: the passages that it went through, and its features.
type arrival struct {
	passed []int32
	terms  []story.Term
}

func (a *arrival) reset() { a.passed, a.terms = a.passed[:0], a.terms[:0] }

// note records that a feature applies to this step, however many times.
func (m *machine) note(feature int32) {
	term := story.Term{Feature: int(feature), Value: 1}
	if m.work += len(m.arrival.terms) / 8; feature != none && !slices.Contains(m.arrival.terms, term) {
		m.arrival.terms = append(m.arrival.terms, term)
	}
}

func (m *machine) noteTag(text string) {
	if feature, ok := m.features.tags[text]; ok {
		m.note(feature)
	}
}

func (m *machine) noteChoice(o *offer) {
	m.note(m.points[o.point].label)
	for _, tag := range o.tags {
		m.note(tag)
	}
}

func (m *machine) arrive(passage int32) {
	m.passage = passage
	if m.work += len(m.arrival.passed) / 8; !slices.Contains(m.arrival.passed, passage) {
		m.arrival.passed = append(m.arrival.passed, passage)
	}
	if p := &m.passages[passage]; p.seen != none && m.counts[p.seen] == 0 {
		m.setCount(p.seen, 1)
		m.note(p.feature)
	}
}

// noteChanges records how the globals differ from what they were before the step.
// A change of d counts as log2(1+d), so that one variable in the thousands does not drown the rest.
func (m *machine) noteChanges(before []value) {
	add := func(feature int32, change float64) {
		if change != 0 && !math.IsNaN(change) && !math.IsInf(change, 0) {
			m.arrival.terms = append(m.arrival.terms, story.Term{Feature: int(feature), Value: math.Copysign(math.Log2(1+math.Abs(change)), change)})
		}
	}
	for i, feature := range m.features.globals {
		switch was, is := &before[i], &m.variables[i]; {
		case feature == none:
		case was.isNumber() && is.isNumber():
			add(feature, is.number-was.number)
		case was.kind == listKind && is.kind == listKind && was.list != is.list && m.features.items != nil:
			add(feature, float64(len(is.list.items)-len(was.list.items)))
			for _, item := range slices.Sorted(slices.Values(filter(is.list.items, was.list.lacks))) {
				add(m.features.items[item], 1)
			}
			for _, item := range slices.Sorted(slices.Values(filter(was.list.items, is.list.lacks))) {
				add(m.features.items[item], -1)
			}
		}
	}
}

// appendTo writes a word for each passage, the last being where the step ended,
// and then one for each term: its feature plus one, above its value as a float32.
func (a *arrival) appendTo(s story.State, last int32) story.State {
	for _, passage := range a.passed {
		s = append(s, uint64(passage))
	}
	if len(a.passed) == 0 || a.passed[len(a.passed)-1] != last {
		s = append(s, uint64(last))
	}
	for _, term := range a.terms {
		s = append(s, uint64(term.Feature+1)<<32|uint64(math.Float32bits(float32(term.Value))))
	}
	return s
}

func arrivalOf(s story.State) story.State { return s[len(future(s)):] }

func (k *mechanics) Change(dst []story.Term, from, to story.State) []story.Term {
	if from == nil {
		return dst
	}
	for _, word := range arrivalOf(to) {
		if word > lowHalf {
			dst = append(dst, story.Term{Feature: int(word>>32) - 1, Value: float64(math.Float32frombits(uint32(word)))})
		}
	}
	return dst
}

func (k *mechanics) IdleChange() []story.Term { return nil }

func (k *mechanics) Passed(dst []int, s story.State) []int {
	if len(arrivalOf(s)) == 0 {
		return append(dst, int(passageOf(s)))
	}
	for _, word := range arrivalOf(s) {
		if word <= lowHalf {
			dst = append(dst, int(word))
		}
	}
	return dst
}

func (k *mechanics) Reached(dst []int, s story.State) []int {
	start := len(dst)
	var buffer [16]int
	for _, passage := range k.Passed(buffer[:0], s) {
		if plotPoint := int(k.passages[passage].plotPoint); plotPoint != none && !slices.Contains(dst[start:], plotPoint) {
			dst = append(dst, plotPoint)
		}
	}
	return dst
}
