package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis/enrol"
)

// maxVariants keeps a mistake, such as an id sent as a variant, from making a report of any size.
const maxVariants = 50

// few reports whether some players are too small a part of all to change a report: one, or under 1%.
// Anyone with the game's key can send as many events as that.
func few(some, all int) bool { return 100*some < all || some == 1 && all >= abtest.MinPlayers }

// chooseVariants settles the variants and the control.
func (s *Study) chooseVariants(r *reading) error {
	// The definition in force at the first assignment since the experiment was defined counts, or without any the latest.
	s.original = s.design.Latest()
	if i := slices.IndexFunc(r.players, func(p *Player) bool { return s.revisionOf(p) >= 0 }); i >= 0 {
		s.original = s.design.Revisions[s.revisionOf(r.players[i])].Definition
	}
	variants, control := s.findVariants(r), s.options.Control
	if len(variants) > maxVariants {
		return OptionErrorf("experiment %q has %d variants, such as %s, and the limit is %d: check what was sent as the variant",
			s.design.ID, len(variants), Quoted(variants[:3]), maxVariants)
	}
	switch s.controlAssumed = false; {
	case control != "" && !slices.Contains(variants, control):
		return OptionErrorf("experiment %q has no variant %q: it has %s", s.design.ID, control, Quoted(variants))
	case control != "" || len(variants) == 0:
	case s.design.Defined() && slices.Contains(variants, s.original.Variants[0].Name):
		control = s.original.Variants[0].Name
	case s.design.Defined():
		control = variants[0]
	default:
		control = controlByName(variants)
		s.controlAssumed, control = control == "", cmp.Or(control, variants[0])
	}
	if i := slices.Index(variants, control); i >= 0 {
		variants = slices.Concat([]string{control}, variants[:i], variants[i+1:])
	}
	s.variants = variants
	return nil
}

// findVariants returns those of the latest definition, and then by name those that earlier ones had and players
// met. With no definition they are those that more than a few players met, or have in their weights.
func (s *Study) findVariants(r *reading) []string {
	all, defined := len(r.players), s.design.Defined()
	met, weights, weighed := map[string]int{}, map[*enrol.Weights]int{}, map[string]int{}
	for _, p := range r.players {
		if met[p.Variant]++; p.Weights != nil {
			weights[p.Weights]++
		}
	}
	for w, n := range weights {
		for _, variant := range *w {
			weighed[variant.Name] += n
		}
	}
	others := map[string]bool{}
	for name, n := range met {
		others[name] = defined || !few(n, all)
	}
	for name, n := range weighed {
		others[name] = others[name] || !few(n, all) && (n > 1 || all == 1)
	}
	if all == 0 { // they may all have switched
		maps.Copy(others, r.switchedFrom)
	}
	variants := []string{}
	for _, v := range s.design.Latest().Variants {
		variants = append(variants, v.Name)
		delete(others, v.Name)
	}
	maps.DeleteFunc(others, func(name string, found bool) bool { return !found || defined && !s.design.everHad(name) })
	return append(variants, slices.Sorted(maps.Keys(others))...)
}

// controlNames are what studios call a control, the plainest first.
var controlNames = []string{"control", "random", "old", "baseline", "default", "off", "a"}

// controlByName returns the one variant whose name is, or starts with, a name for a control. It returns nothing if there is none.
func controlByName(variants []string) string {
	for _, matches := range []func(name, word string) bool{strings.EqualFold, startsWithWord} {
		for _, word := range controlNames {
			found := slices.DeleteFunc(slices.Clone(variants), func(name string) bool { return !matches(name, word) })
			if len(found) == 1 {
				return found[0]
			}
		}
	}
	return ""
}

// startsWithWord takes a_old and offByDefault, but not adaptive or offer.
func startsWithWord(name, word string) bool {
	if len(name) <= len(word) || !strings.EqualFold(name[:len(word)], word) {
		return false
	}
	if word != "a" && word != "off" {
		return true
	}
	next, _ := utf8.DecodeRuneInString(name[len(word):])
	return !unicode.IsLetter(next) || unicode.IsUpper(next) && unicode.IsLower(rune(name[len(word)-1]))
}

// Treatments returns the variants other than the control.
func (r *Result) Treatments() []string { return r.Variants[min(1, len(r.Variants)):] }
