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
	Share       float64
	memberships []float64 // by trace of the graph; nil if it is the only style

	resamplePrecision []float64 // by feature; nil for the weak prior
}

// LearnStyles finds the styles among all traces, commonest first. Each is studied
// like any group, with the traces that EM gives it.
func (st *Study) LearnStyles(ctx context.Context, report Progress) (styles []Style, shown bool, err error) {
	m, shown, err := st.chooseMixture(ctx, report.Part(0, 0.5))
	if m == nil {
		return []Style{{Study: st, Share: 1}}, shown, err
	}
	memberships, _ := m.explain(st.Seen)
	if _, err := m.improve(ctx, st.Graph, st.Seen.Members, memberships); err != nil {
		return nil, false, err
	}
	memberships, _ = m.explain(st.Sample(st.EveryTrace(), nil))
	for k, membership := range memberships {
		each := 0.5 / float64(len(memberships))
		learned, err := st.Learn(ctx, st.Split, dropNegligible(membership), report.Part(0.5+each*float64(k), 0.5+each*float64(k+1)))
		if err != nil {
			return nil, false, err
		}
		styles = append(styles, Style{Study: learned, Share: m.shares[k], memberships: membership})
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
