// Package twine reads the passages, links and tags of Twine stories, from Twee 3
// or published HTML.
//
// It runs no Harlowe or SugarCube. As a decision process a story is its graph of
// links, whatever their conditions; a logged step says which of them a player saw.
package twine

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/questlog/questlog/irl/story"
)

// MaxLinks limits the links of a story, counting one again for each passage that includes it.
const MaxLinks = 300_000

const maxWarnings = 50

// What a link may lead to, besides a passage.
const (
	none     = -1
	back     = -2
	computed = -3 // by code
	broken   = -4
)

type passage struct {
	name, text string
	links      []int // those of its own text, then those of headers and footers
	redirects  []int
	features   []int
	// A passage with no links of its own ends the story, unless others are tagged as endings and it is not.
	isEnding, isTagged, isDeadEnd bool
	// staysOpen is false if it only redirects.
	staysOpen bool
	linksBack bool
	movesOn   bool // by its own script
	// plain are the passages that it leads to under no condition.
	plain         []int
	hasConditions bool // on some other way out
	isEpilogue    bool // it is only reached through an ending
}

// link is a choice. Links with one text that stand under conditions are taken as
// one choice, which may lead to any of their targets.
type link struct {
	text        string
	targets     []int
	missing     string // the passage that a broken link names
	conditional bool
	undoes      bool
	varies      bool // its text holds code
	label       int  // its feature, or none
}

// Passages that a story format runs or shows around the others.
var (
	specialNames = []string{
		"StoryTitle", "StoryData", "StoryInit", "StoryAuthor", "StoryBanner", "StoryCaption", "StoryDisplayTitle", "StoryInterface", "StoryMenu",
		"StorySettings", "StoryShare", "StorySubtitle", "StoryIncludes", "PassageReady", "PassageDone", "PassageHeader", "PassageFooter",
	}
	specialTags = []string{"script", "stylesheet", "widget", "init", "startup", "header", "footer", "debug-header", "debug-footer", "debug-startup", "Twine.private"}
	leadsBack   = regexp.MustCompile(`^previous\(\)$|\(history:\s*\)'s\s+last|last\s+of\s+\(history:`)
)

func (p *sourcePassage) hasTag(tags ...string) bool {
	return slices.ContainsFunc(p.tags, func(tag string) bool {
		return slices.ContainsFunc(tags, func(other string) bool { return strings.EqualFold(tag, other) })
	})
}

type builder struct {
	*graph
	story     *story.Story
	source    *source
	own       []*sourcePassage // by passage
	mentions  map[*sourcePassage][]resolved
	byName    map[string]*sourcePassage
	work      int
	widgets   map[string]*sourcePassage
	movers    map[string]bool // the macros that scripts add, and that may lead to a passage
	storylets []int
	inMenus   []int // the passages that StoryMenu and the like link to
}

// resolved is a mention with the passages that it may name.
type resolved struct {
	mention
	targets []int
}

// Parse reads Twee or HTML. A broken link is a warning, and a dead end in play.
func Parse(text []byte) (*story.Story, error) {
	read := readTwee
	if isHTML(text) && (bytes.Contains(text, []byte("<tw-storydata")) || !tweeHeader.Match(text)) {
		read = readHTML
	}
	src, err := read(text)
	if err != nil {
		return nil, err
	}
	g := &graph{index: map[string]int{}, byText: map[string]int{}}
	s := &story.Story{Mechanics: g, Kind: story.Twine, Title: src.title}
	b := &builder{graph: g, story: s, source: src, mentions: map[*sourcePassage][]resolved{}, byName: map[string]*sourcePassage{}}
	b.listPassages()
	start, known := g.index[src.start]
	if !known {
		return nil, fmt.Errorf(`the story starts at %.60q, but has no such passage: name the first passage as "start" in StoryData, or read the whole folder if it is in another file`, src.start)
	}
	g.start = start
	b.findMacros()
	b.resolveMentions()
	if err := b.linkPassages(); err != nil {
		return nil, err
	}
	b.findEndings()
	b.markWays()
	b.noteDoubts()
	b.noteLockedExits()
	b.nameFeatures()
	g.choices, s.Digest, s.Fingerprint = s.Choices, b.digest(), b.fingerprint()
	return s, nil
}

func (b *builder) warn(line int, format string, args ...any) {
	if len(b.story.Warnings) < maxWarnings {
		b.story.Warnings = append(b.story.Warnings, story.ProblemAt(line, format, args...))
	}
}

func (b *builder) listPassages() {
	for i := range b.source.passages {
		p := &b.source.passages[i]
		if b.byName[p.name] != nil {
			b.warn(p.line, "passage %.60q is defined again, and this one replaces the first", p.name)
		}
		b.byName[p.name] = p
	}
	for i := range b.source.passages {
		p := &b.source.passages[i]
		if b.byName[p.name] != p || p.name == "" || p.name != b.source.start && (slices.Contains(specialNames, p.name) || p.hasTag(specialTags...)) {
			continue
		}
		b.index[p.name], b.own = len(b.passages), append(b.own, p)
		b.passages = append(b.passages, passage{name: p.name, text: p.text, isTagged: p.hasTag("ending", "end")})
		b.story.Passages = append(b.story.Passages, story.Passage{Name: p.name, Position: story.Position{Line: p.line}})
		b.story.PlotPoints = append(b.story.PlotPoints, story.PlotPoint{Name: p.name})
	}
}

func (b *builder) resolveMentions() {
	scanned := map[*sourcePassage][]mention{}
	var order []*sourcePassage
	for i := range b.source.passages {
		if p := &b.source.passages[i]; b.byName[p.name] == p && p.name != "StoryData" && !p.hasTag("script", "stylesheet", "Twine.private") {
			order = append(order, p)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.widgets)) {
		order = append(order, b.widgets[name])
	}
	for _, p := range order {
		scanned[p] = scan(p.text, b.source.format)
		if i, isShown := b.index[p.name]; isShown && slices.ContainsFunc(scanned[p], func(m mention) bool { return m.target == isStorylet }) {
			b.storylets = append(b.storylets, i)
		}
	}
	for _, p := range order {
		for _, m := range scanned[p] {
			if m.kind == call && b.widgets[m.target] == nil && !b.movers[m.target] {
				continue
			}
			r := resolved{m, b.targetsOf(m)}
			if b.mentions[p] = append(b.mentions[p], r); b.byName[p.name] == p {
				b.noteTargets(p, r)
			}
		}
	}
}

func (b *builder) noteTargets(from *sourcePassage, r resolved) {
	_, isShown := b.index[from.name]
	for _, to := range r.targets {
		switch {
		case to == broken:
			b.warn(min(from.line, 1)*(from.line+r.line), "%s", brokenLink(from.name, r.target))
		case to == computed:
			b.story.ComputesNames, b.includesByCode = true, b.includesByCode || r.kind == include
		case to >= 0 && r.kind != call && (r.kind == include || !isShown && !from.hasTag("widget")):
			if b.story.Passages[to].Indirect = true; r.kind != include {
				b.inMenus = append(b.inMenus, to)
			}
		}
	}
}

func brokenLink(from, to string) string {
	return fmt.Sprintf("passage %.60q has a broken link to %.60q: correct the name, or add that passage", from, to)
}

func (b *builder) targetsOf(m mention) []int {
	switch {
	case m.kind == call:
		targets := b.namedIn(m.text)
		if len(targets) == 0 && b.movers[m.target] {
			return []int{computed}
		}
		return targets
	case m.target == anyStorylet && len(b.storylets) > 0:
		return b.storylets
	}
	if i, known := b.index[m.target]; known {
		return []int{i}
	}
	if i, known := b.index[unquote(m.target)]; known {
		return []int{i}
	}
	switch {
	case b.byName[m.target] != nil:
		return []int{none}
	case leadsBack.MatchString(m.target):
		return []int{back}
	case !m.isExpression && !looksLikeCode.MatchString(m.target):
		return []int{broken}
	}
	if targets := b.namedIn(m.target); len(targets) > 0 {
		return targets
	}
	return []int{computed}
}

// namedIn lists the passages that some code names, in quotes or as links.
func (b *builder) namedIn(code string) (targets []int) {
	names := quotedText.FindAllString(code, -1)
	for _, link := range linkPattern.FindAllStringSubmatch(code, -1) {
		names = append(names, strings.TrimSpace(parseLink(link[1]).target))
	}
	for _, name := range names {
		if i, known := b.index[unquote(name)]; known && !slices.Contains(targets, i) {
			targets = append(targets, i)
		}
	}
	return targets
}

func (b *builder) findEndings() {
	anyTagged := slices.ContainsFunc(b.passages, func(p passage) bool { return p.isTagged })
	linked := map[int]bool{b.start: true}
	for _, l := range b.links {
		b.story.Random = b.story.Random || len(l.targets) > 1
		for _, to := range l.targets {
			linked[to] = true
		}
	}
	for _, p := range b.passages {
		b.story.Random = b.story.Random || len(p.redirects) > 1 || len(p.redirects) > 0 && p.staysOpen
		for _, to := range p.redirects {
			linked[to] = true
		}
	}
	for i := range b.passages {
		p := &b.passages[i]
		if p.isDeadEnd = p.isEnding && anyTagged && !p.isTagged; p.isEnding && !p.isDeadEnd && (linked[i] || p.isTagged) {
			b.story.Endings = append(b.story.Endings, p.name)
		}
	}
}

func (b *builder) nameFeatures() {
	s := b.story
	add := func(name, words string) int {
		s.Features = append(s.Features, story.Feature{Name: name, Words: words})
		return len(s.Features) - 1
	}
	tags := map[string]int{}
	for i, p := range b.own {
		b.passages[i].features = []int{add("passage:"+p.name, "going to "+p.name)}
		s.Features[len(s.Features)-1].OfPlace = true
		for _, tag := range slices.Compact(slices.Sorted(slices.Values(p.tags))) {
			if _, known := tags[tag]; !known {
				tags[tag] = add("tag:"+tag, "passages tagged "+tag)
			}
			b.passages[i].features = append(b.passages[i].features, tags[tag])
		}
	}
	for i, feature := range s.AddLabels() {
		b.links[i].label = feature
	}
	b.first = s.AddFirst()
}

// digest hashes the passages, their tags and their links, in an order that the files' does not bear on.
func (b *builder) digest() string {
	lines := []string{"start " + b.source.start}
	for p, mentions := range b.mentions {
		if b.byName[p.name] != p {
			continue // a widget, which is hashed with the passage that defines it
		}
		for i, m := range mentions {
			lines = append(lines, fmt.Sprintf("%q %d %d %q %q", p.name, i, m.kind, m.text, m.target))
		}
	}
	for i, p := range b.own {
		lines = append(lines, fmt.Sprintf("%q %q", p.name, slices.Sorted(slices.Values(p.tags))))
		if b.passages[i].movesOn {
			lines = append(lines, fmt.Sprintf("%q moves on", p.name))
		}
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return hex.EncodeToString(sum[:6])
}

var bracketed = regexp.MustCompile(`\[\[[^\[\]\n]+\]\]`)

// fingerprint is the version that the logger sends: the sum, over the passages that a published
// page has, of the FNV-1a hash of each one's name and links, but for what is not ASCII.
func (b *builder) fingerprint() string {
	var sum uint32
	for name, p := range b.byName {
		if name == "StoryTitle" || name == "StoryData" || p.hasTag("script", "stylesheet", "Twine.private") {
			continue
		}
		h := fnv.New32a()
		for _, c := range []byte(name + strings.Join(bracketed.FindAllString(p.text, -1), "")) {
			if c <= unicode.MaxASCII {
				h.Write([]byte{c})
			}
		}
		sum += h.Sum32()
	}
	return fmt.Sprintf("twine-%08x", sum)
}
