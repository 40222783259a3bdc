package importer

import (
	"bytes"
	"cmp"
	"time"

	"github.com/questlog/questlog/internal/dataio/eventfile"
)

// overlap is the sink that leaves out the events which an earlier import stored with more fields, or with fewer.
type overlap struct {
	*sender

	// matcher is nil until the file has had an event with no id.
	matcher *matcher
	// waiting has events in order, from the first that may overlap.
	waiting []candidate
	size    int
	// err is the first failure of a release between two files.
	err error
}

// Each look at the store may read much of it, so it is about many events.
const eventsPerLook, bytesPerLook = 100_000, 32 << 20

var numberedStart = []byte(`{"id":"` + eventfile.NumberedPrefix)

// Offer implements [eventfile.Sink].
func (o *overlap) Offer(line int, data []byte) (fault, err error) {
	next := candidate{line: line, data: data}
	if bytes.HasPrefix(data, numberedStart) {
		if o.matcher == nil {
			if o.matcher, err = newMatcher(o.ctx, o.im.Store); err != nil {
				return nil, err
			}
		}
		o.Numbered = true
		o.matcher.examine(&next)
	}
	if !next.suspect && len(o.waiting) == 0 {
		return o.sender.Offer(line, data)
	}
	if !next.suspect {
		if fault := o.event.Decode(data, time.Now()); fault != nil {
			return fault, nil
		}
	}
	o.waiting, o.size = append(o.waiting, next), o.size+len(data)
	if len(o.waiting) < eventsPerLook && o.size < bytesPerLook {
		return nil, nil
	}
	return nil, o.release()
}

// startFile is the sender's, once the last file's events have gone to it.
func (o *overlap) startFile(name string) {
	o.err = cmp.Or(o.err, o.release())
	o.sender.startFile(name)
}

// finish passes on the last events.
func (o *overlap) finish() error { return cmp.Or(o.err, o.release()) }

// release passes on the waiting events that are not stored yet in another form.
func (o *overlap) release() error {
	waiting := o.waiting
	if len(waiting) == 0 {
		return nil
	}
	o.waiting, o.size = nil, 0
	stored, err := o.matcher.match(o.ctx, waiting)
	for i := 0; i < len(waiting) && err == nil; i++ {
		if stored[i] {
			o.Overlapping++
			continue
		}
		var fault error
		if fault, err = o.sender.Offer(waiting[i].line, waiting[i].data); fault != nil {
			err = o.Reject(waiting[i].line, waiting[i].data, fault)
		}
	}
	return err
}
