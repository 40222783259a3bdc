package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"

	"github.com/questlog/questlog/internal/cli/plaintext"
)

// Percent returns a share and its interval as text. e may be nil.
func (e *Estimate) Percent() string {
	if e == nil {
		return "-"
	}
	return fmt.Sprintf("%.1f%% (%.1f to %.1f)", 100*e.Value, 100*e.CI[0], 100*e.CI[1])
}

// plusMinus writes the estimate, times scale, in a format that takes a value and a margin.
func (e *Estimate) plusMinus(format string, scale float64) string {
	if e == nil {
		return "-"
	}
	return fmt.Sprintf(format, scale*e.Value, scale*max(e.CI[1]-e.Value, e.Value-e.CI[0]))
}

// Text returns the simulation for a terminal.
func (s *Simulation) Text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%d simulated players for each director, up to %d boards each, seed %d. Intervals are 95%%.\n", s.Players, s.Boards, s.Seed)
	out.WriteString("Variety is types on a board. Regret is finished quests lost on a board, against the best one.\n")
	out.WriteString("Of the way is how far the share of quests finished is from random's towards that of an oracle, which knows each player.\n")
	for _, warning := range s.Warnings {
		fmt.Fprintf(&out, "Warning: %s.\n", warning)
	}
	if s.Fit != nil {
		s.Fit.write(&out)
	}
	for _, pop := range s.Populations {
		fmt.Fprintf(&out, "\n%s: players %s\n%s\n", pop.Population, pop.About, pop.figuresTable())
		if s.playersLeave(&pop) {
			fmt.Fprintf(&out, "How long the later half of the players stayed\n%s\n", pop.stayTable())
		}
		if len(pop.Power) > 0 {
			fmt.Fprintf(&out, "Players that a playtest needs to tell acceptance rates apart (two-sided at %.0f%%, %.0f%% power)\n%s\n",
				100*significance, 100*wantedPower, pop.powerTable())
		}
	}
	return out.String()
}

func (f *Fit) write(out *strings.Builder) {
	t := plaintext.NewTable(table.Row{"Type", "Shown", "Accepted by a middling player", "Then abandoned", "Or expired"})
	for _, fit := range f.Types {
		t.AppendRow(table.Row{plaintext.Line(string(fit.Type)), fit.Shown, fmt.Sprintf("%.1f%%", 100*fit.Rate), fmt.Sprintf("%.1f%%", 100*fit.Abandon), fmt.Sprintf("%.1f%%", 100*fit.Expire)})
	}
	fmt.Fprintf(out, "\nFitted to %d stored players, who saw a median of %d boards\n%s\n", f.Players, f.MedianBoards, t.Render())
	fmt.Fprintf(out, "Eagerness varies by %.2f in log-odds. Tastes have concentration %.1f; the lower, the more personal.\n", f.Eagerness, f.Concentration)
	fmt.Fprintf(out, "Within a type, quests vary by %.2f in log-odds. Context moves a quest by %.2f.\n", f.QuestSpread, f.ContextSpread)
	out.WriteString("The intervals below take this fit as true, and fitted players never tire or change.\n")
}

func (p *PopulationResult) figuresTable() string {
	t := plaintext.NewTable(table.Row{"Boards", "Director", "Acceptance %", "Variety", "Completion %", "Regret", "Boards seen", "Of the way"})
	for i := range p.Directors[0].First {
		for _, d := range append(slices.Clip(p.Directors), p.Oracle) {
			span, way := d.First[i], "-"
			if span.OfTheWay != nil {
				way = fmt.Sprintf("%3.0f%%", 100**span.OfTheWay)
			}
			t.AppendRow(table.Row{
				fmt.Sprint("first ", span.Board), d.Director,
				span.Acceptance.plusMinus("%4.1f ±%.1f", 100), span.Variety.plusMinus("%.2f ±%.2f", 1),
				span.Completion.plusMinus("%5.1f ±%.1f", 100), span.Regret.plusMinus("%.2f ±%.2f", 1), span.Seen.plusMinus("%5.1f ±%.1f", 1), way,
			})
		}
		t.AppendSeparator()
	}
	return t.Render()
}

func (s *Simulation) playersLeave(p *PopulationResult) bool {
	return slices.ContainsFunc(p.Directors, func(d DirectorResult) bool { return d.Stay != nil && d.Stay.Value < float64(s.Boards) })
}

func (p *PopulationResult) stayTable() string {
	header := table.Row{"Director", "Boards"}
	spends := p.Oracle.Spent != nil && p.Oracle.Spent.Value > 0
	if spends {
		header = append(header, "Spent")
	}
	t := plaintext.NewTable(header)
	for _, d := range append(slices.Clip(p.Directors), p.Oracle) {
		t.AppendRow(table.Row{d.Director, d.Stay.plusMinus("%5.1f ±%.1f", 1), d.Spent.plusMinus("%5.2f ±%.2f", 1)}[:len(header)])
	}
	return t.Render()
}

func (p *PopulationResult) powerTable() string {
	t := plaintext.NewTable(table.Row{"Comparison", "Boards", "Difference, points", "Players in each variant"})
	for _, power := range p.Power {
		players := "no difference found"
		if power.PlayersPerVariant != nil {
			players = fmt.Sprintf("%d (%d to %d)", *power.PlayersPerVariant, power.Range[0], power.Range[1])
		}
		t.AppendRow(table.Row{
			power.Director + " against " + power.Control, fmt.Sprint("first ", power.Boards), power.Difference.plusMinus("%+5.1f ±%.1f", 100), players,
		})
	}
	return t.Render()
}
