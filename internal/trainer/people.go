package trainer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline"
)

// accounts gives the account that a guest's id has been joined to.
type accounts map[string]string

// readAccounts returns those of the guests who have played a story.
func readAccounts(ctx context.Context, store *pipeline.Store, storyID string) (accounts, error) {
	var rows []struct {
		Guest   string `ch:"id"`
		Account string `ch:"player"`
	}
	err := store.Select(ctx, &rows, `
		SELECT id, player FROM people WHERE id != player AND id IN (SELECT player FROM event_log WHERE story = {story:String})`,
		clickhouse.Named("story", storyID))
	if err != nil {
		return nil, fmt.Errorf("read the accounts of story %q's players: %w", storyID, err)
	}
	found := accounts{}
	for _, row := range rows {
		found[row.Guest] = row.Account
	}
	return found, nil
}

// join gives guests' steps to their accounts, so that a player who signs in during a playthrough is not
// taken to have quit it. Traces of one name stay apart if each has a first step.
func (a accounts) join(records []trace.Record) {
	type trace struct{ player, id string }
	begun, apart := map[trace]bool{}, map[trace]bool{}
	for _, r := range records {
		if r.Step == 0 && a[r.Player] == "" {
			begun[trace{r.Player, r.Trace}] = true
		}
	}
	for _, r := range records {
		own, joined := trace{r.Player, r.Trace}, trace{a[r.Player], r.Trace}
		if r.Step == 0 && joined.player != "" && !begun[own] {
			apart[own], begun[own], begun[joined] = begun[joined], true, true
		}
	}
	for i := range records {
		if r := &records[i]; a[r.Player] != "" {
			if apart[trace{r.Player, r.Trace}] {
				r.Trace += " as " + r.Player
			}
			r.Player = a[r.Player]
		}
	}
}

// fill gives an account with no profile that of its first guest with one.
func (a accounts) fill(profiles irl.Profiles) {
	for _, guest := range slices.Sorted(maps.Keys(a)) {
		if profiles[a[guest]] == nil && profiles[guest] != nil {
			profiles[a[guest]] = profiles[guest]
		}
	}
}

// staff extends a test of ids to people: one is staff if any of their ids is.
func (a accounts) staff(isStaff func(string) bool) func(string) bool {
	byGuest := map[string]bool{}
	for guest, account := range a {
		byGuest[account] = byGuest[account] || isStaff(guest)
	}
	return func(player string) bool { return byGuest[player] || isStaff(player) }
}
