package playerpage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// boardAddress is all that the job board's address says, as it was typed. The server keeps nothing between moves.
type boardAddress struct {
	player, board, context, goals string
	// turn numbers the request for the board on show, from 1. To ask again for a turn gives the same board.
	turn int
}

func boardAddressOf(query url.Values) boardAddress {
	turn, _ := strconv.Atoi(query.Get("turn")) // anything else is before the first
	return boardAddress{query.Get("player"), query.Get("board"), query.Get("context"), query.Get("goals"), max(turn, 0)}
}

func (a boardAddress) turnText() string { return strings.TrimPrefix(strconv.Itoa(a.turn), "0") }

func (a boardAddress) String() string {
	return ui.Link("board", "player", a.player, "turn", a.turnText(), "board", a.board, "context", a.context, "goals", a.goals)
}

func (a boardAddress) boardName() string { return cmp.Or(a.board, quest.DefaultBoard) }

// fields lets the visitor change the request.
func (a boardAddress) fields(cfg *config.Config) (fields []ui.Field) {
	if a.player != "" {
		fields = append(fields, ui.Hidden("player", a.player), ui.Hidden("turn", a.turnText()))
	}
	if names := cfg.BoardNames(); len(names) > 1 || a.board != "" {
		fields = append(fields, ui.Field{Name: "board", Label: "Board", Value: a.boardName(), Choices: ui.Choices(names...)})
	}
	fields = append(fields, ui.Field{Name: "context", Label: "Context", Type: "text", Value: a.context, Hint: "level=12, platform=pc"})
	if items := rewardItems(cfg.Catalog); len(items) > 0 || a.goals != "" {
		fields = append(fields, ui.Field{Name: "goals", Label: "Goals", Type: "text", Value: a.goals, Hint: strings.Join(items[:min(len(items), 2)], ", ")})
	}
	return fields
}

func rewardItems(catalog *bandit.Catalog) []string {
	if catalog == nil {
		return nil
	}
	items := map[string]bool{}
	for _, q := range catalog.Quests() {
		for _, reward := range q.Rewards {
			items[reward.Item] = true
		}
	}
	return slices.Sorted(maps.Keys(items))
}

// request returns what to ask the learner for. Its error is an *httpapi.Error.
func (a boardAddress) request(cfg *config.Config) (api.BoardRequest, error) {
	mistake := func(format string, args ...any) (api.BoardRequest, error) {
		return api.BoardRequest{}, httpapi.Errorf(http.StatusBadRequest, format, args...)
	}
	if a.player != "" && !strings.HasPrefix(a.player, person.StaffPrefix) {
		return mistake("only a player whose id starts with %q can be played here, so that no real player's record changes", person.StaffPrefix)
	}
	if _, err := cfg.Rules(a.boardName()); err != nil {
		return mistake("%v", err)
	}
	context, err := parseContext(a.context)
	if err != nil {
		return mistake("the context cannot be read: %v", err)
	}
	id := fmt.Sprintf("turn-%d-%08x", a.turn, uint32(xxhash.Sum64(fmt.Appendf(nil, "%q %q %q", a.boardName(), a.context, a.goals))))
	request := api.BoardRequest{Player: api.Name(a.player), ID: api.Name(id), Board: api.Name(a.boardName()), Context: context}
	items := rewardItems(cfg.Catalog)
	for _, goal := range listed(a.goals) {
		known := slices.IndexFunc(items, func(item string) bool { return strings.EqualFold(item, goal) })
		if known < 0 {
			return mistake("no quest pays %.60q: the rewards are %s", goal, strings.Join(items, ", "))
		}
		request.Goals = append(request.Goals, api.Name(items[known]))
	}
	return request, nil
}

// listed cuts text at commas and semicolons.
func listed(text string) (items []string) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// parseContext reads a JSON object, or pairs such as level=12, platform: pc.
func parseContext(text string) (context person.Context, err error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		if err := json.Unmarshal([]byte(text), &context); err != nil {
			return nil, err
		}
		return context, context.Check()
	}
	context = person.Context{}
	for _, pair := range listed(text) {
		cut := strings.IndexAny(pair, "=:")
		if cut < 1 || strings.Contains(pair[cut+1:], "=") {
			return nil, fmt.Errorf("%.60q is not one name and its value: write pairs with commas between, as in level=12, platform=pc", pair)
		}
		written := strings.TrimSpace(pair[cut+1:])
		var value person.Value
		if json.Unmarshal([]byte(written), &value) != nil {
			value = person.TextValue(written)
		}
		context[strings.TrimSpace(pair[:cut])] = value
	}
	return context, context.Check()
}
