package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/questlog/questlog/abtest"
)

// few reports whether some players are too small a part of all to change a report: one, or under 1%.
// Anyone with the game's key can send as many events as that.
func few(some, all int) bool { return 100*some < all || some == 1 && all >= abtest.MinPlayers }

// chooseVariants settles the variants, the control and the planned size.
func (b *builder) chooseVariants() error {
	original := b.definition.firstMet(b.people.units)
	b.PlannedPlayers = cmp.Or(original.PlannedPlayers, abtest.DefaultPlannedPlayers)
	b.Variants = b.findVariants()
	if len(b.Variants) > maxVariants {
		return optionErrorf("experiment %q has %d variants, such as %s, and the limit is %d: check what was sent as the variant",
			b.Experiment, len(b.Variants), quoted(b.Variants[:3]), maxVariants)
	}
	switch b.Control = b.options.Control; {
	case b.Control != "" && !slices.Contains(b.Variants, b.Control):
		return optionErrorf("experiment %q has no variant %q: it has %s", b.Experiment, b.Control, quoted(b.Variants))
	case b.Control != "" || len(b.Variants) == 0:
	case b.Defined && slices.Contains(b.Variants, original.Variants[0].Name):
		b.Control = original.Variants[0].Name
	case b.Defined:
		b.Control = b.Variants[0]
	default:
		b.Control = controlByName(b.Variants)
		b.ControlAssumed = b.Control == ""
		b.Control = cmp.Or(b.Control, b.Variants[0])
	}
	if i := slices.Index(b.Variants, b.Control); i >= 0 {
		b.Variants = slices.Concat([]string{b.Control}, b.Variants[:i], b.Variants[i+1:])
	}
	return nil
}

// findVariants returns those of the latest definition, and then by name those that earlier ones had and players
// met. With no definition they are those that more than a few players met, or have in their weights.
func (b *builder) findVariants() []string {
	all := len(b.people.units)
	met, weighed := map[string]int{}, map[string]int{}
	for _, u := range b.people.units {
		met[u.variant]++
		for name := range u.weights {
			weighed[name]++
		}
	}
	others := map[string]bool{}
	for name, n := range met {
		others[name] = b.Defined || !few(n, all)
	}
	for name, n := range weighed {
		others[name] = others[name] || !few(n, all) && (n > 1 || all == 1)
	}
	if all == 0 { // they may all have switched
		maps.Copy(others, b.people.variants)
	}
	variants := []string{}
	for _, v := range b.definition.latest().Variants {
		variants = append(variants, v.Name)
		delete(others, v.Name)
	}
	maps.DeleteFunc(others, func(name string, found bool) bool { return !found || b.Defined && !b.definition.everHad(name) })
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

// treatments returns the variants other than the control.
func (r *Report) treatments() []string { return r.Variants[min(1, len(r.Variants)):] }
