package fit

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// Style is one kind of player.
type Style struct {
	*Study
	Share  float64
	claims []float64 // by trace of the graph; nil if it is the only style

	resamplePrecision []float64 // by feature; nil for the weak prior
}

// LearnStyles finds the styles among all traces, commonest first. Each is studied
// like any group, with the traces that EM gives it.
func (st *Study) LearnStyles(ctx context.Context, report Progress) (styles []Style, shown bool, err error) {
	m, shown, err := st.chooseMixture(ctx, report.Part(0, 0.5))
	if m == nil {
		return []Style{{Study: st, Share: 1}}, shown, err
	}
	claims, _ := m.explain(st.Seen)
	if _, err := m.improve(ctx, st.Graph, st.Seen.Members, claims); err != nil {
		return nil, false, err
	}
	claims, _ = m.explain(st.Sample(st.EveryTrace(), nil))
	for k, claim := range claims {
		each := 0.5 / float64(len(claims))
		learned, err := st.Learn(ctx, st.Split, dropNegligible(claim), report.Part(0.5+each*float64(k), 0.5+each*float64(k+1)))
		if err != nil {
			return nil, false, err
		}
		styles = append(styles, Style{Study: learned, Share: m.shares[k], claims: claim})
	}
	slices.SortStableFunc(styles, func(a, b Style) int { return cmp.Compare(b.Share, a.Share) })
	return styles, shown, nil
}

// DescribeStyle names the preferences of a style that some other style does not share.
func DescribeStyle(styles []Style, k int) string {
	if len(styles) == 1 {
		return "all players: the traces show no second style"
	}
	var marks []string
	for _, p := range styles[k].Preferences {
		weaker := func(other Style) bool {
			w := p.In(other.Model.Weights)
			return p.Weight > 0 && w < p.CI[0] || p.Weight < 0 && w > p.CI[1]
		}
		if len(marks) < 3 && slices.ContainsFunc(styles, weaker) {
			marks = append(marks, p.Words)
		}
	}
	if len(marks) == 0 {
		return "a kind of player with no clear preference that sets it apart"
	}
	return "a kind of player that, more than others, " + strings.Join(marks, ", ")
}
