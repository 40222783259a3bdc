package story

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// maxShared limits the features of labels, and those of ink's tags.
const maxShared = 100

// MostUsed returns the texts that occur at least so often, up to a limit, the most used first.
func MostUsed(texts []string, least int) []string {
	uses := map[string]int{}
	var kept []string
	for _, text := range texts {
		if uses[text]++; uses[text] == least && text != "" {
			kept = append(kept, text)
		}
	}
	slices.SortStableFunc(kept, func(a, b string) int { return cmp.Compare(uses[b], uses[a]) })
	return kept[:min(len(kept), maxShared)]
}

// AddFirst adds the feature of taking the first of several choices, and returns it. Players tend to, and
// without it that habit would be taken for a taste for whatever the writer puts first.
func (s *Story) AddFirst() int {
	s.Features = append(s.Features, Feature{Name: "position:first", Words: "the choice that is listed first", Habit: true})
	return len(s.Features) - 1
}

// AddLabels adds a feature for each text that several choices share, such as "Lie",
// whatever its letter case and the punctuation around it. It returns each choice's feature, or -1.
func (s *Story) AddLabels() []int {
	labels, spelling := make([]string, len(s.Choices)), map[string]string{}
	for i, choice := range s.Choices {
		text := strings.TrimFunc(choice.Text, func(r rune) bool { return unicode.IsPunct(r) || unicode.IsSpace(r) })
		lower := strings.ToLower(text)
		spelling[lower] = cmp.Or(spelling[lower], text)
		labels[i] = spelling[lower]
	}
	shared, first := MostUsed(labels, 2), len(s.Features)
	for _, label := range shared {
		s.Features = append(s.Features, Feature{Name: "label:" + label, Words: `choices that say "` + label + `"`})
	}
	features := make([]int, len(labels))
	for i, label := range labels {
		if features[i] = slices.Index(shared, label); features[i] >= 0 {
			features[i] += first
		}
	}
	return features
}
