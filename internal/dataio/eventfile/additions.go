package eventfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/repeats"
)

// additions gathers the events that records imply and do not hold: an alias for a guest and their account, an
// assignment for a player and their variant, and a start for a session that has none. Each is
// dated as the earliest record that implies it, so the order of a file does not matter.
type additions struct {
	out            Sink
	startsSessions bool

	pending map[string]*addition // by subject
	order   []*addition
	// namesSessions is set once they are known to have ids. Events outside them may then come from a server.
	namesSessions bool
	sent          map[events.Type]int
}

type addition struct {
	kind events.Type
	key  repeats.Key
	at   int64
	// fields is a JSON object, or nil for a session whose own start has been met.
	fields  []byte
	context string
}

// maxAdditions bounds memory. Past it they are sent, and a later record may imply one again, which does no harm.
const maxAdditions = 250_000

// nestContext moves fields such as context.platform into the event's context.
func nestContext(fields rawjson.Object) {
	var context rawjson.Object
	for field, value := range fields {
		if name, ok := strings.CutPrefix(field, mapping.ContextPrefix); ok {
			if context == nil {
				context = rawjson.Object{}
			}
			context[name] = value
			delete(fields, field)
		}
	}
	if context != nil {
		addContext(fields, context)
	}
}

// addContext gives an event's context the members that it lacks. A context that is no object is kept as original_context.
func addContext(fields, members rawjson.Object) {
	own := gjson.Parse(fields["context"])
	if fields.Has("context") && !own.IsObject() {
		fields.SetDefault("original_context", own.Raw)
	}
	fields["context"] = mergeContexts(own.Raw, members)
}

// mergeContexts adds to members those of another context, which win.
func mergeContexts(winner string, members rawjson.Object) string {
	maps.Copy(members, rawjson.Members(gjson.Parse(winner)))
	return string(members.Encode())
}

// fromRecord notes what a record implies, and gives its event a context if it is of a type that has one.
func (a *additions) fromRecord(m *mapping.Mapping, r *mapping.Record, fields rawjson.Object) error {
	e := evidence{fields: fields, device: m.Guest(r), findContext: func() rawjson.Object { return m.Context(r) }}
	if player := fields.Text("player"); e.device != "" && e.device != player {
		a.add(events.Alias, e.device+"\x00"+player, &e, "previous", e.device)
	}
	for experiment, variant := range m.Variants(r) {
		a.add(events.Assignment, strings.Join([]string{"assignment", fields.Text("player"), experiment, variant}, "\x00"), &e, "experiment", experiment, "variant", variant)
	}
	if kind := events.Type(fields.Text("type")); kind == events.SessionStart || kind == events.Assignment || kind == events.QuestProposal {
		if found := e.findContext(); len(found) > 0 {
			addContext(fields, found)
		}
	}
	return a.observe(&e)
}

// fromRow notes what a table's row implies.
func (a *additions) fromRow(fields rawjson.Object) error {
	if !a.startsSessions {
		return nil
	}
	return a.observe(&evidence{fields: fields, findContext: func() rawjson.Object { return rawjson.Object{} }})
}

// evidence is an event that implies others.
type evidence struct {
	fields rawjson.Object
	// device is the id that stays the same across a login, if there is one.
	device      string
	findContext func() rawjson.Object
	at          time.Time
}

func (e *evidence) context() string {
	if context := mergeContexts(e.fields["context"], e.findContext()); context != "{}" {
		return context
	}
	return ""
}

// time is zero if the event has none that is valid.
func (e *evidence) time() time.Time {
	if e.at.IsZero() {
		e.at, _ = events.ParseTime(e.fields.Text("time"))
	}
	return e.at
}

func (a *additions) observe(e *evidence) error {
	if a.startsSessions {
		a.startSession(e)
	}
	if len(a.order) < maxAdditions {
		return nil
	}
	return a.send()
}

// showsPlay lists the known types that a session may as well start with.
var showsPlay = []events.Type{events.SessionStart, events.BoardView, events.QuestAccept, events.QuestSubmit, events.QuestAbandon, events.StoryAction}

// startSession implies a start for the event's session or, in a file with none, for its player's day.
func (a *additions) startSession(e *evidence) {
	kind, session := events.Type(e.fields.Text("type")), e.fields.Text("session")
	if e.time().IsZero() || e.fields[events.PassiveField] == "true" || (slices.Contains(events.Types, kind) && !slices.Contains(showsPlay, kind)) {
		return
	}
	var own []string
	if session == "" {
		session = e.time().Format(time.DateOnly)
	} else {
		a.namesSessions, own = true, []string{"session", session}
	}
	subject := strings.Join([]string{"session", cmp.Or(e.device, e.fields.Text("player")), session}, "\x00")
	if start := a.add(events.SessionStart, subject, e, own...); kind == events.SessionStart {
		start.fields = nil
	}
}

// add implies an event about a subject, with fields of its own, given as names and texts in turn. It returns nil if the evidence has no time.
func (a *additions) add(kind events.Type, subject string, e *evidence, own ...string) *addition {
	at := e.time()
	if at.IsZero() {
		return nil
	}
	added, known := a.pending[subject]
	if !known {
		if a.pending == nil {
			a.pending = map[string]*addition{}
		}
		added = &addition{kind: kind, key: repeats.KeyOf([]byte(subject))}
		a.pending[subject], a.order = added, append(a.order, added)
	}
	switch {
	case known && added.fields == nil:
	case !known || at.UnixMilli() < added.at:
		added.take(e, own)
	case kind == events.SessionStart && (own == nil || added.context == ""): // a tool with no sessions tells of the device bit by bit
		added.context = joinContexts(added.context, e.context())
	}
	return added
}

// take makes an event the earliest evidence.
func (a *addition) take(e *evidence, own []string) {
	fields := rawjson.Object{}
	for pair := range slices.Chunk(own, 2) {
		fields[pair[0]] = rawjson.String(pair[1])
	}
	for _, field := range []string{"time", "player", "sent_at", events.ReceivedAtField} {
		if e.fields.Has(field) {
			fields[field] = e.fields[field]
		}
	}
	a.at, a.fields = e.time().UnixMilli(), fields.Encode()
	switch a.kind {
	case events.SessionStart:
		a.context = joinContexts(e.context(), a.context)
	case events.Assignment: // only what was known at the time
		a.context = e.context()
	}
}

// joinContexts lets a session's later events tell what its first did not.
func joinContexts(earlier, later string) string {
	if later == "" || later == earlier {
		return earlier
	}
	return mergeContexts(earlier, rawjson.Members(gjson.Parse(later)))
}

// send passes on what is pending. One that is no valid event, as for the player "null", has had its record refused already.
func (a *additions) send() error {
	order := a.order
	a.pending, a.order = nil, nil
	for _, added := range order {
		fields := rawjson.Members(gjson.ParseBytes(added.fields))
		if added.kind == events.SessionStart && (added.fields == nil || added.context == "" || (a.namesSessions && !fields.Has("session"))) {
			continue
		}
		fields["id"], fields["type"] = fmt.Sprintf(`"%s-%x"`, added.kind, added.key[:10]), rawjson.String(string(added.kind))
		if added.context != "" {
			fields["context"] = added.context
		}
		fault, err := a.out.Offer(0, fields.Encode())
		if err != nil {
			return err
		}
		if a.sent == nil {
			a.sent = map[events.Type]int{}
		}
		if fault == nil {
			a.sent[added.kind]++
		}
	}
	return nil
}

func (a *additions) finish() error {
	err := a.send()
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(a.sent)) {
		counts = append(counts, fmt.Sprintf("%s %d", kind, a.sent[kind]))
	}
	if len(counts) > 0 {
		a.out.Note("events that the records imply are added: " + strings.Join(counts, ", "))
	}
	return err
}
