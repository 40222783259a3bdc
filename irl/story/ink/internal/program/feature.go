package program

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// Features are what a step can be liked for.
type Features struct {
	list    []story.Feature
	Globals []int32 // by global: its feature, or none
	Items   []int32 // by list item
	Tags    map[string]int32
	First   int32 // of taking the first of several choices
}

func (f *Features) add(name, words string) int32 {
	f.list = append(f.list, story.Feature{Name: name, Words: words})
	return int32(len(f.list) - 1)
}

func (f *Features) addKnot(name string) int32 {
	feature := f.add("knot:"+name, "reaching "+name)
	f.list[feature].OfPlace = true
	return feature
}

func (p *Program) nameVariables() {
	f := &p.Features
	f.Globals = slices.Repeat([]int32{none}, len(p.Initial))
	changesLists := false
	for _, in := range p.Code {
		if in.Op != OpSet && in.Op != OpReference || in.Flags&Global == 0 || f.Globals[in.Arg] != none {
			continue
		}
		switch p.Initial[in.Arg].Kind {
		case value.BoolKind:
			f.Globals[in.Arg] = f.add("var:"+in.Text, "making "+in.Text+" true")
		case value.IntKind, value.FloatKind:
			f.Globals[in.Arg] = f.add("var:"+in.Text, "raising "+in.Text)
		case value.ListKind:
			f.Globals[in.Arg], changesLists = f.add("var:"+in.Text, "adding to "+in.Text), true
		}
	}
	for i := 0; changesLists && i < len(p.Lists.Items); i++ {
		name := p.Lists.FullName(int32(i))
		f.Items = append(f.Items, f.add("list:"+name, "gaining "+name))
	}
}

// nameTags gives a feature to the tags whose text is fixed. It returns the story's title, if a tag gives one.
func (p *Program) nameTags() (title string) {
	var tags []string
	for i, in := range p.Code {
		text := in.Text
		if in.Op == OpBeginTag && p.Code[i+1].Op == OpText && p.Code[i+2].Op == OpEndTag {
			text = value.Tidy(p.Code[i+1].Text)
		} else if in.Op != OpWholeTag {
			continue
		}
		key, rest, _ := strings.Cut(text, ":")
		switch key = strings.ToLower(key); {
		case in.In.Passage != 0 || !slices.Contains([]string{"title", "author", "theme", "description"}, key):
			tags = append(tags, text)
		case key == "title":
			title = strings.TrimSpace(rest)
		}
	}
	p.Features.Tags = map[string]int32{}
	for _, tag := range story.MostUsed(tags, 1) {
		p.Features.Tags[tag] = p.Features.add("tag:"+tag, "what is tagged "+tag)
	}
	return title
}

func (p *Program) nameLabels(s *story.Story) {
	labels := s.AddLabels()
	p.Features.First = int32(s.AddFirst())
	for i := range p.Points {
		if point := &p.Points[i]; point.Option != none {
			point.Label = int32(labels[point.Option])
		}
	}
}
