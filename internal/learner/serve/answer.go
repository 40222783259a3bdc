package serve

import (
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/quest"
	"github.com/questlog/questlog/wire"
)

// answer describes a board to the game. A quest that has since left the catalog has only its id and type.
func answer(catalog *bandit.Catalog, rules bandit.Rules, b *quest.Board) *api.Board {
	board := &api.Board{Proposal: string(b.Proposal), Board: b.Name, Director: b.Director, Propensity: b.Propensity, Quests: make([]api.Quest, len(b.Offers))}
	board.RefreshesAt = rules.RefreshesAt(time.UnixMilli(b.ProposedAt))
	for i, o := range b.Offers {
		row, _ := catalog.Quest(o.Quest)
		q := api.Quest{
			ID: string(o.Quest), Type: string(o.Type), Title: row.Title, Propensity: o.Propensity,
			Tags: row.Tags, Data: row.Data, Rewards: make([]api.Reward, len(row.Rewards)),
		}
		for j, reward := range row.Rewards {
			q.Rewards[j] = api.Reward(reward)
		}
		board.Quests[i] = q
	}
	return board
}

// AppendAnswer appends a board as a line of JSON. No list or object in it is null.
func AppendAnswer(data []byte, board *api.Board) ([]byte, error) {
	j := &wire.JSON{Data: data}
	j.Open('{')
	j.Key("proposal").Text(board.Proposal)
	j.Key("board").Text(board.Board)
	wire.List(j.Key("quests"), board.Quests, writeQuest)
	j.Key("experiment").Text(board.Experiment)
	j.Key("variant").Text(board.Variant)
	j.Key("director").Text(board.Director)
	j.Key("propensity").Number(board.Propensity)
	if !board.RefreshesAt.IsZero() {
		j.Key("refreshes_at").Time(board.RefreshesAt)
	}
	j.Close('}')
	return append(j.Data, '\n'), j.Err
}

func writeQuest(j *wire.JSON, q api.Quest) {
	j.Open('{')
	j.Key("id").Text(q.ID)
	j.Key("type").Text(q.Type)
	j.Key("title").Text(q.Title)
	wire.Object(j.Key("tags"), q.Tags, (*wire.JSON).Text)
	wire.List(j.Key("rewards"), q.Rewards, writeReward)
	wire.Object(j.Key("data"), q.Data, (*wire.JSON).Text)
	j.Key("propensity").Number(q.Propensity)
	j.Close('}')
}

func writeReward(j *wire.JSON, r api.Reward) {
	j.Open('{')
	j.Key("item").Text(r.Item)
	j.OptionalNumber("amount", r.Amount)
	j.Close('}')
}
