package client

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	eventsPrefix = "v1-events-"
	droppedName  = "v1-dropped"
	// refusalName is stored for as long as consent is withdrawn.
	refusalName  = "v1-no-consent"
	segmentBytes = 64 << 10
)

func randomID() string { return strings.ToLower(rand.Text()[:20]) }

// segment is a run of events that is stored under one name.
type segment struct {
	// id starts with the time of the first event, so that names sort by age.
	id string
	// name is emptied when the events change. A stored file is never rewritten, so another process may send and remove it.
	name   string
	events [][]byte
	bytes  int
	gone   bool
}

// queue has the events that wait to be sent, and other state. All is in memory, and save
// makes the folder match. Load, get and save take mu themselves; for all else the caller holds it.
type queue struct {
	mu       *sync.Mutex
	maxBytes int
	run      string

	waiting, sending []*segment
	bytes            int // of waiting
	// dropped counts the events that were dropped and have not been reported.
	dropped      int
	droppedSaved int
	unsaved      map[string][]byte
	serial       int
	wiping       bool
	// answer is what SetConsent was last told, until that is stored.
	answer *bool

	disk   sync.Mutex // guards the two below
	folder folder
	stored map[string]*segment
}

func newQueue(mu *sync.Mutex, f folder, maxBytes int) *queue {
	return &queue{mu: mu, folder: f, maxBytes: maxBytes, run: randomID(), unsaved: map[string][]byte{}, stored: map[string]*segment{}}
}

// load takes over what earlier runs left. It comes before any other use.
func (q *queue) load() error {
	dropped, droppedErr := q.folder.read(droppedName)
	q.dropped, _ = strconv.Atoi(string(dropped)) // absent is 0
	q.droppedSaved = q.dropped
	names, err := q.folder.list(eventsPrefix)
	for _, name := range names {
		data, readErr := q.folder.read(name)
		if readErr != nil {
			err = readErr
			continue
		}
		id, _, _ := strings.Cut(name, ".")
		s := &segment{id: id, name: name}
		for line := range bytes.SplitSeq(data, []byte("\n")) {
			if bytes.HasPrefix(line, []byte(`{"`)) && bytes.HasSuffix(line, []byte("}")) {
				s.events, s.bytes = append(s.events, line), s.bytes+len(line)
			}
		}
		q.stored[name], q.sending = s, append(q.sending, s)
	}
	q.endSending(false)
	return errors.Join(droppedErr, err)
}

func (q *queue) newest() *segment {
	for _, list := range [][]*segment{q.waiting, q.sending} {
		if len(list) > 0 {
			return list[len(list)-1]
		}
	}
	return nil
}

func (q *queue) add(event []byte) {
	if len(q.waiting) == 0 || q.newest().bytes+len(event) > segmentBytes {
		q.serial++
		q.waiting = append(q.waiting, &segment{id: fmt.Sprintf("%s%d-%012d", eventsPrefix, time.Now().UnixMilli(), q.serial)})
	}
	s := q.newest()
	s.events = append(s.events, event)
	q.resize(s, len(event))
	q.trim()
}

func (q *queue) resize(s *segment, bytes int) {
	s.bytes, s.name = s.bytes+bytes, ""
	q.bytes += bytes
}

func (q *queue) trim() {
	for q.bytes > q.maxBytes {
		oldest := q.waiting[0]
		if len(oldest.events) == 0 {
			oldest.gone, q.waiting = true, q.waiting[1:]
			continue
		}
		q.resize(oldest, -len(oldest.events[0]))
		oldest.events = oldest.events[1:]
		q.dropped++
	}
}

// take returns the oldest events, which stay stored until settle is told that they were sent.
func (q *queue) take(maxBytes int) (events [][]byte) {
	size := 0
	for len(q.waiting) > 0 && (size == 0 || size+q.waiting[0].bytes <= maxBytes) {
		s := q.waiting[0]
		q.waiting, q.sending = q.waiting[1:], append(q.sending, s)
		events, size = append(events, s.events...), size+s.bytes
	}
	q.bytes -= size
	return events
}

func (q *queue) endSending(sent bool) {
	for _, s := range q.sending {
		if s.gone = sent; !sent {
			q.bytes += s.bytes
		}
	}
	if !sent {
		q.waiting = slices.Concat(q.sending, q.waiting)
	}
	q.sending = nil
	q.trim()
}

func (q *queue) get(name string) ([]byte, error) {
	q.disk.Lock()
	defer q.disk.Unlock()
	q.mu.Lock()
	data, wiping := q.unsaved[name], q.wiping
	q.mu.Unlock()
	if data != nil || wiping {
		return data, nil
	}
	return q.folder.read(name)
}

// clear forgets everything. The next save empties the folder.
func (q *queue) clear() {
	q.sending, q.waiting, q.bytes = append(q.sending, q.waiting...), nil, 0
	q.endSending(true)
	q.dropped, q.droppedSaved, q.wiping = 0, 0, true
	clear(q.unsaved)
}

// save writes events before other state and removes last, so that a crash can repeat an
// event but not lose one. It calls mayWrite under mu.
func (q *queue) save(mayWrite func() bool) error {
	q.disk.Lock()
	defer q.disk.Unlock()
	if err := errors.Join(q.wipeIfDue(), q.storeAnswer()); err != nil {
		return err
	}
	q.mu.Lock()
	if !mayWrite() {
		q.mu.Unlock()
		return nil
	}
	changed, state := q.changes()
	q.mu.Unlock()

	replaced := map[*segment]string{}
	err := q.write(changed, state, replaced)
	q.mu.Lock()
	var obsolete []string
	for name, s := range q.stored {
		if s.gone || (replaced[s] != "" && replaced[s] != name) {
			obsolete = append(obsolete, name)
		}
	}
	q.mu.Unlock()
	for _, name := range obsolete {
		if err := q.folder.remove(name); err != nil {
			return err
		}
		delete(q.stored, name)
	}
	return err
}

// change is a segment as it was at one moment.
type change struct {
	of     *segment
	name   string
	events [][]byte
}

func (q *queue) changes() (changed []change, state map[string][]byte) {
	for _, s := range slices.Concat(q.sending, q.waiting) {
		if q.stored[s.name] == nil {
			q.serial++
			s.name = fmt.Sprintf("%s.%s-%d", s.id, q.run, q.serial)
			changed = append(changed, change{s, s.name, s.events})
		}
	}
	if q.dropped != q.droppedSaved {
		q.unsaved[droppedName], q.droppedSaved = strconv.AppendInt(nil, int64(q.dropped), 10), q.dropped
	}
	return changed, maps.Clone(q.unsaved)
}

func (q *queue) write(changed []change, state map[string][]byte, replaced map[*segment]string) error {
	for _, c := range changed {
		if err := q.folder.write(c.name, append(bytes.Join(c.events, []byte("\n")), '\n')); err != nil {
			return err
		}
		q.stored[c.name], replaced[c.of] = c.of, c.name
	}
	for name, data := range state {
		if err := q.folder.write(name, data); err != nil {
			return err
		}
		q.mu.Lock()
		if bytes.Equal(q.unsaved[name], data) {
			delete(q.unsaved, name)
		}
		q.mu.Unlock()
	}
	return nil
}

func (q *queue) wipeIfDue() error {
	q.mu.Lock()
	due := q.wiping
	q.mu.Unlock()
	if !due {
		return nil
	}
	names, err := q.folder.list("v1-")
	for _, name := range names {
		if name != refusalName {
			err = errors.Join(err, q.folder.remove(name))
		}
	}
	clear(q.stored)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.wiping = err != nil
	return err
}

// wasRefused reports whether an earlier run withdrew consent.
func (q *queue) wasRefused() bool {
	refusal, _ := q.folder.read(refusalName) // load reports a folder that cannot be read
	return refusal != nil
}

func (q *queue) storeAnswer() (err error) {
	q.mu.Lock()
	answer := q.answer
	q.mu.Unlock()
	switch {
	case answer == nil:
		return nil
	case *answer:
		err = q.folder.remove(refusalName)
	default:
		err = q.folder.write(refusalName, []byte("1"))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if err == nil && q.answer == answer {
		q.answer = nil
	}
	return err
}
