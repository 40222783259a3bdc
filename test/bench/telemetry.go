package bench

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/questlog/questlog/abtest"
)

// Experiment is the one that Telemetry's players are assigned in.
const Experiment = "bench"

// Telemetry yields the player and the JSON of so many events, the same on every
// call: an assignment for each player, then sessions of boards, accepts, endings,
// metrics, survey answers and events of the game's own, with the players interleaved.
func Telemetry(events, players int) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		rng := rand.New(rand.NewPCG(1, 2))
		for n := range events {
			player := fmt.Sprintf("player-%07d", n%players)
			if !yield(player, eventAt(rng, player, "", n%players, n/players)) {
				return
			}
		}
	}
}

// LiveTelemetry is Telemetry of players like a live game's. Half begin as guests and log in during their
// second round, and a tenth are veterans, who play ten times as much as the rest.
func LiveTelemetry(events, players int) iter.Seq2[string, []byte] {
	const loginTurn = 15
	return func(yield func(string, []byte) bool) {
		rng, turns := rand.New(rand.NewPCG(1, 2)), make([]int, players)
		for n, left := 0, events; left > 0; n++ {
			number := n % players
			if isVeteran := number%20 < 2; !isVeteran && n/players%10 != number/20%10 {
				continue
			}
			player, guest := fmt.Sprintf("player-%07d", number), ""
			if logsIn := number%2 == 1; logsIn && turns[number] < loginTurn {
				player = fmt.Sprintf("guest-%07d", number)
			} else if logsIn && turns[number] == loginTurn {
				guest = fmt.Sprintf("guest-%07d", number)
			}
			if !yield(player, eventAt(rng, player, guest, number, turns[number])) {
				return
			}
			turns[number]++
			left--
		}
	}
}

var (
	questTypes = []string{"build", "craft", "kill", "acquire"}
	firstDay   = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

// eventAt returns what the player of some number sends at one of their turns. Given a guest's id, that is an alias.
func eventAt(rng *rand.Rand, player, guest string, number, turn int) []byte {
	// A player's turns go round in tens, and a session is five rounds.
	round, step := (turn+9)/10, (turn+9)%10
	quest := func(slot int) (string, string) {
		kind := questTypes[(number+round*round+slot*round)%len(questTypes)]
		return fmt.Sprintf("%s-%02d", kind, 1+(number+round)%6*3+slot), kind
	}
	board := func(slot int) string { return fmt.Sprintf("%08x%08x", number*2654435761%(1<<32), 2*round+slot) }
	taken, _ := quest(number % 3)

	kind, fields := "item_picked_up", fmt.Sprintf(`,"item":"item-%d","count":%d,"where":{"x":%.1f,"y":%.1f}`, rng.IntN(200), 1+rng.IntN(5), 500*rng.Float64(), 500*rng.Float64())
	switch {
	case guest != "":
		kind, fields = "alias", fmt.Sprintf(`,"previous":%q`, guest)
	case turn == 0:
		kind, fields = "assignment", fmt.Sprintf(`,"experiment":%q,"variant":%q,"weights":{"random":1,"adaptive":1}`,
			Experiment, []string{"random", "adaptive"}[abtest.Assign(Experiment, player, []float64{1, 1})])
	case step == 0 && round%5 == 1:
		kind, fields = "session_start", ""
	case step == 1 || step == 2:
		a, aType := quest(0)
		b, bType := quest(1)
		c, cType := quest(2)
		kind, fields = "quest_proposal", fmt.Sprintf(`,"proposal":%q,"quests":[{"id":%q,"type":%q},{"id":%q,"type":%q},{"id":%q,"type":%q}],"director":"random","propensity":%.4f`,
			board(step-1), a, aType, b, bType, c, cType, 0.02+rng.Float64()/8)
	case step == 3:
		kind, fields = "quest_accept", fmt.Sprintf(`,"quest":%q,"proposal":%q`, taken, board(1))
	case step == 6:
		kind, fields = []string{"quest_submit", "quest_submit", "quest_submit", "quest_abandon"}[rng.IntN(4)], fmt.Sprintf(`,"quest":%q`, taken)
	case step == 7:
		kind, fields = "metric", fmt.Sprintf(`,"name":"gold","value":%d`, rng.IntN(100))
	case step == 8 && round%5 == 0:
		kind, fields = "survey_response", fmt.Sprintf(`,"question":"variety","value":%d`, 1+rng.IntN(5))
	case step == 9 && round%5 == 0:
		kind, fields = "session_end", ""
	}
	session := max(round-1, 0) / 5
	at := firstDay.Add(time.Duration(number%86400+session*86400+turn*30)*time.Second + time.Duration(rng.IntN(1000))*time.Millisecond)
	return fmt.Appendf(nil, `{"id":"%016x","type":%q,"time":%q,"player":%q,"session":"%s-s%d"%s}`,
		rng.Uint64(), kind, at.Format("2006-01-02T15:04:05.000Z"), player, player, session, fields)
}

// VeteranRounds is how many rounds it takes for a player's state to have about its full size.
const VeteranRounds = 110

// QuestRounds yields only the quest events of Telemetry, in the rounds from first up to, and not including, end.
// A round has two boards, an accept and an ending.
func QuestRounds(players, first, end int) iter.Seq2[string, []byte] {
	return someTurns(players, first, end, 2, 3, 4, 7)
}

func someTurns(players, first, end int, turns ...int) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		rng := rand.New(rand.NewPCG(uint64(first), 2))
		for round := first; round < end; round++ {
			for _, turn := range turns {
				for number := range players {
					player := fmt.Sprintf("player-%07d", number)
					if !yield(player, eventAt(rng, player, "", number, 10*round+turn)) {
						return
					}
				}
			}
		}
	}
}

// Scaled returns a benchmark's size, which under -short is a tenth of the one that it is named for.
func Scaled(size int) int {
	if testing.Short() {
		return size / 10
	}
	return size
}
