package catalogfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/table"
	"github.com/questlog/questlog/quest"
)

// maxTraitLength bounds a tag's name, its value and a reward's item, which are logged with every showing.
const maxTraitLength = 64

func (r *reader) quest(row table.Row) (bandit.Quest, error) {
	if row.Short && row.Unended && r.cell(row, "title") == "" {
		return bandit.Quest{}, r.CellError(row, -1, table.ErrShortRow)
	}
	q := bandit.Quest{ID: quest.ID(r.cell(row, "id")), Type: quest.Type(r.cell(row, "type")), Title: r.cell(row, "title"), Weight: 1, Enabled: true}
	for _, column := range known {
		cell := r.cell(row, column)
		if !slices.Contains(required, column) && isBlank(column, cell) {
			continue
		}
		if err := r.readCell(&q, row, column, cell); err != nil {
			return q, r.CellError(row, r.at[column], err)
		}
	}
	for _, tag := range r.tags {
		if value := row.Cells[tag.index]; value != "" {
			if err := errors.Join(checkName(tag.name, maxTraitLength), r.checkTrait(row, tag.index, value)); err != nil {
				return q, r.CellError(row, tag.index, err)
			}
			q.Tags = with(q.Tags, tag.name, value)
		}
	}
	for _, data := range r.data {
		if value := row.Cells[data.index]; value != "" {
			q.Data = with(q.Data, data.name, value)
		}
	}
	return q, nil
}

// isBlank takes a spreadsheet's words for nothing, such as N/A, as empty. In a column of true and false they could mean either.
func isBlank(column, cell string) bool {
	return cell == "" || column != "enabled" && column != "once" && column != "pin" && table.IsNull(cell)
}

func with(m map[string]string, name, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[name] = value
	return m
}

func (r *reader) readCell(q *bandit.Quest, row table.Row, column, cell string) (err error) {
	switch column {
	case "id":
		err = checkName(cell, events.MaxNameLength)
	case "type":
		if err = checkName(cell, events.MaxNameLength); err == nil {
			err = r.checkSpelling(row, r.at[column], cell)
		}
	case "weight":
		q.Weight, err = r.readAmount(column, cell)
	case "pin":
		q.Pin, err = readBool(cell)
	case "max_share":
		q.MaxShare, err = r.readShare(cell)
	case "enabled":
		q.Enabled, err = readBool(cell)
	case "once":
		q.Once, err = readBool(cell)
	case "rewards":
		q.Rewards, err = r.readRewards(row, cell)
	case "board":
		q.Boards, err = r.readBoards(cell)
	case "when":
		if q.When = r.conditions[cell]; q.When == nil {
			q.When, err = condition.Compile(straightQuotes.Replace(cell))
			r.conditions[cell] = q.When
		}
	case "requires":
		q.Requires = quest.IDs(items(cell))
	case "cooldown":
		q.Cooldown, err = readDuration(cell)
	case "starts":
		q.Starts, err = r.readTime(cell)
	case "ends":
		q.Ends, err = r.readTime(cell)
	}
	return err
}

// straightQuotes undoes what a spreadsheet does to quotation marks as they are typed.
var straightQuotes = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`)

// items splits a list, leaving out the empty ones.
func items(cell string) []string {
	var list []string
	for item := range strings.SplitSeq(cell, "|") {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

// checkName refuses a name that an event could not carry.
func checkName(cell string, limit int) error {
	name, err := table.ID(cell)
	switch {
	case err != nil:
		return err
	case name == "":
		return errors.New("the value is missing")
	case len(name) > limit:
		return fmt.Errorf("%.40q is %d bytes long; the limit is %d", name, len(name), limit)
	}
	return nil
}

func (r *reader) checkTrait(row table.Row, column int, value string) error {
	if err := checkName(value, maxTraitLength); err != nil {
		return err
	}
	return r.checkSpelling(row, column, value)
}

type spellingKey struct {
	column int
	folded string
}

type spelling struct {
	text string
	row  int
}

// checkSpelling refuses Kill after kill, since they would be learned as two tastes.
func (r *reader) checkSpelling(row table.Row, column int, value string) error {
	key := spellingKey{column, table.Fold(value)}
	first, ok := r.spellings[key]
	if !ok {
		r.spellings[key] = spelling{value, row.Number}
	} else if first.text != value {
		return fmt.Errorf("%q is written %q in row %d: spell it one way", value, first.text, first.row)
	}
	return nil
}

func (r *reader) readAmount(column, text string) (float64, error) {
	amount, err := r.numbers.Parse(r.at[column], text)
	switch {
	case errors.As(err, new(*table.AmbiguousNumberError)):
		return 0, fmt.Errorf("%w: leave out the thousands separator, or give four decimals", err)
	case err == nil && amount < 0:
		return 0, fmt.Errorf("%q is negative", text)
	}
	return amount, err
}

// readShare refuses a bare number above 1, which may or may not have been meant as a percentage.
func (r *reader) readShare(cell string) (float64, error) {
	digits, percent := strings.CutSuffix(cell, "%")
	share, err := r.readAmount("max_share", strings.TrimSpace(digits))
	if percent {
		share /= 100
	}
	if err != nil || share <= 0 || share > 1 {
		return 0, fmt.Errorf("%.60q must be a share above 0%% and up to 100%%, such as 20%%; to show a quest never, set enabled to false", cell)
	}
	return share, nil
}

func (r *reader) readRewards(row table.Row, cell string) ([]bandit.Reward, error) {
	const form = "write rewards as in gold:50|map"
	var rewards []bandit.Reward
	for _, item := range items(cell) {
		reward := bandit.Reward{Item: item}
		if colon := strings.LastIndex(item, ":"); colon >= 0 {
			amount, err := r.readAmount("rewards", strings.TrimSpace(item[colon+1:]))
			if err != nil {
				return nil, fmt.Errorf("the amount in %.60q: %w; %s", item, err, form)
			}
			reward = bandit.Reward{Item: strings.TrimSpace(item[:colon]), Amount: amount}
		}
		if strings.ContainsAny(reward.Item, ",;") {
			return nil, fmt.Errorf("%.60q looks like several items: %s", item, form)
		}
		if err := r.checkTrait(row, r.at["rewards"], reward.Item); err != nil {
			return nil, err
		}
		rewards = append(rewards, reward)
	}
	return rewards, nil
}

func (r *reader) readBoards(cell string) ([]string, error) {
	boards := items(cell)
	for i, name := range boards {
		if slices.Contains(r.boards, name) {
			continue
		}
		j := slices.IndexFunc(r.boards, func(board string) bool { return strings.EqualFold(board, name) })
		if j < 0 {
			return nil, fmt.Errorf("there is no board %.60q: use %s, parted by |, or add it under boards in the config", name, strings.Join(r.boards, ", "))
		}
		boards[i] = r.boards[j]
	}
	return boards, nil
}

// readTime takes five digits for a spreadsheet's count of days, since no season is in the first day of 1970.
func (r *reader) readTime(cell string) (time.Time, error) {
	times := r.times
	if n, err := strconv.ParseFloat(cell, 64); err == nil && n >= 10_000 && n < 100_000 {
		times.Style = table.Serial
	}
	return times.Parse(cell)
}

func readDuration(cell string) (time.Duration, error) {
	length, err := model.ParseDuration(strings.ToLower(strings.ReplaceAll(cell, " ", "")))
	if err != nil {
		return 0, fmt.Errorf("%.60q is not a length of time: write it as 90m, 24h, 7d or 1d12h", cell)
	}
	return time.Duration(length), nil
}

func readBool(cell string) (bool, error) {
	if cell == "0" || cell == "1" {
		return cell == "1", nil
	}
	if value, ok := table.Bool(cell); ok {
		return value, nil
	}
	return false, fmt.Errorf("%.60q is neither true nor false", cell)
}
