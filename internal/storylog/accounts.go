package storylog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Accounts gives the account that a guest's id has been joined to.
type Accounts map[string]string

// ReadAccounts returns those of the guests who have played a story.
func ReadAccounts(ctx context.Context, store *warehouse.Store, storyID string) (Accounts, error) {
	return readAccounts(ctx, store, `id IN (SELECT player FROM event_log WHERE story = {story:String})`, clickhouse.Named("story", storyID))
}

// GuestsOf returns the guests that have been joined to some accounts.
func GuestsOf(ctx context.Context, store *warehouse.Store, accounts []string) (Accounts, error) {
	return readAccounts(ctx, store, `player IN {accounts:Array(String)}`, clickhouse.Named("accounts", accounts))
}

func readAccounts(ctx context.Context, store *warehouse.Store, condition string, arg any) (Accounts, error) {
	var rows []struct {
		Guest   string `ch:"id"`
		Account string `ch:"player"`
	}
	err := store.Select(ctx, &rows, `SELECT id, player FROM people WHERE id != player AND `+condition, arg)
	if err != nil {
		return nil, fmt.Errorf("read the accounts of a story's players: %w", err)
	}
	found := Accounts{}
	for _, row := range rows {
		found[row.Guest] = row.Account
	}
	return found, nil
}

// Join gives guests' steps to their accounts, so that a player who signs in during a playthrough is not
// taken to have quit it. Traces of one name stay apart if each has a first step.
func (a Accounts) Join(records []trace.Record) {
	type trace struct{ player, id string }
	begun, apart := map[trace]bool{}, map[trace]bool{}
	for _, r := range records {
		if r.Step == 0 && r.Branch == "" && a[r.Player] == "" {
			begun[trace{r.Player, r.Trace}] = true
		}
	}
	for _, r := range records {
		own, joined := trace{r.Player, r.Trace}, trace{a[r.Player], r.Trace}
		if r.Step == 0 && r.Branch == "" && joined.player != "" && !begun[own] {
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

// Fill gives an account with no profile that of its first guest with one.
func (a Accounts) Fill(profiles map[string]map[string]float64) {
	for _, guest := range slices.Sorted(maps.Keys(a)) {
		if profiles[a[guest]] == nil && profiles[guest] != nil {
			profiles[a[guest]] = profiles[guest]
		}
	}
}

// Staff extends a test of ids to people: one is staff if any of their ids is.
func (a Accounts) Staff(isStaff func(string) bool) func(string) bool {
	byGuest := map[string]bool{}
	for guest, account := range a {
		byGuest[account] = byGuest[account] || isStaff(guest)
	}
	return func(player string) bool { return byGuest[player] || isStaff(player) }
}
