package ink

import (
	"slices"
	"strings"
	"sync"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/program"
)

// maxRemembered bounds, in bytes, the moves that a story keeps so as not to run them again.
const maxRemembered = 64 << 20

// mechanics plays a program as a decision process. Its actions hold the index of
// an offer in A, and its choice point in B.
type mechanics struct {
	*program.Program
	openings []story.Opening
	runners  sync.Pool

	mutex      sync.RWMutex
	remembered map[string]*story.Moves
	bytes      int
}

func newMechanics(p *program.Program) *mechanics {
	k := &mechanics{Program: p, remembered: map[string]*story.Moves{}}
	k.runners.New = func() any { return newRunner(p) }
	k.openings, _ = newRunner(p).outcomesOf(nil, beginning, toLookAhead)
	return k
}

func (k *mechanics) Openings() []story.Opening { return k.openings }

// Start ignores at: see Jump.
func (k *mechanics) Start(string) (story.State, bool) { return slices.Clone(k.openings[0].State), true }

func (k *mechanics) Future(s story.State) story.State { return future(s) }

// movesOf returns moves that must not be changed.
func (k *mechanics) movesOf(s story.State) *story.Moves {
	var buffer [512]byte
	key := future(s).AppendKey(buffer[:0])
	k.mutex.RLock()
	moves := k.remembered[string(key)]
	k.mutex.RUnlock()
	if moves != nil {
		return moves
	}
	r, moves := k.runners.Get().(*runner), new(story.Moves)
	r.moves(s, toLookAhead, moves, nil)
	k.runners.Put(r)

	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.bytes > maxRemembered {
		k.remembered, k.bytes = map[string]*story.Moves{}, 0
	}
	k.remembered[string(key)], k.bytes = moves, k.bytes+len(key)+moves.Bytes()
	return moves
}

func (k *mechanics) Moves(s story.State, m *story.Moves) { m.CopyFrom(k.movesOf(s)) }

func (k *mechanics) Apply(s story.State, a story.Action) story.State {
	return slices.Clone(k.movesOf(s).Next(int(a.A)))
}

func (k *mechanics) head(s story.State) (fault string, offers []offer) {
	d := newDecoder(k.Program, s, nil)
	return d.head(nil)
}

func (k *mechanics) Actions(s story.State) []story.Action {
	_, offers := k.head(s)
	actions := make([]story.Action, len(offers))
	for i := range offers {
		actions[i] = offers[i].action(i)
	}
	return actions
}

func (k *mechanics) Find(s story.State, c story.Command) (story.Action, bool) {
	if strings.EqualFold(c.Verb, story.Choose) && len(c.Args) == 1 {
		for _, a := range k.Actions(s) {
			if story.SameText(c.Args[0], a.Text) {
				return a, true
			}
		}
	}
	return story.Action{}, false
}

func (k *mechanics) Command(a story.Action) story.Command { return command(a.Text) }

func command(text string) story.Command {
	return story.Command{Verb: story.Choose, Args: []string{text}}
}

func (k *mechanics) Key(a story.Action) string { return k.Choices[k.Points[a.B].Option].Key }

func (k *mechanics) Fault(s story.State) string {
	if s[1]&0xff == 0 { // the length of the fault
		return ""
	}
	fault, _ := k.head(s)
	return fault
}

// stopOf is how the flow stopped in a state, if it has no fault and no offers. Those counts are its first two bytes.
func stopOf(s story.State) program.StopCause {
	if s[1]&0xffff != 0 {
		return program.ByNothing
	}
	return program.StopCause(s[1] >> 16)
}

func (k *mechanics) Ending(s story.State) string {
	if !k.IsEnding(passageOf(s), stopOf(s)) {
		return ""
	}
	return k.EndingAt(passageOf(s))
}

func (k *mechanics) BetweenConversations(s story.State) bool {
	return k.MayStartConversation(passageOf(s), stopOf(s))
}

func (k *mechanics) Has(path string) bool { return k.EntryAt(path) != nil }

func (k *mechanics) Jump(s story.State, path string) []story.Opening {
	e := k.EntryAt(path)
	if e == nil {
		return nil
	}
	r := k.runners.Get().(*runner)
	defer k.runners.Put(r)
	outcomes, _ := r.outcomesOf(s, move{offer: none, entry: e, first: s == nil}, toLookAhead)
	return outcomes
}

func (k *mechanics) Place(s story.State) string { return k.Passages[passageOf(s)].Name }

// Scene has no text, which belongs to a playthrough and not to a state: see Prepare.
func (k *mechanics) Scene(s story.State) story.Scene {
	scene := story.Scene{Place: k.Place(s)}
	for _, a := range k.Actions(s) {
		scene.Exits = append(scene.Exits, a.Text)
	}
	return scene
}
