package learner

import (
	"context"
	"sync"

	"github.com/questlog/questlog/pipeline"
)

// knownWrites is what a state knows of the log's conditional writes. It can lie ahead of the
// fold, since finding those takes no decoding, and so a backlog need not hold up a board.
type knownWrites struct {
	// next is the offset that the fold or the read-ahead has reached, whichever is further.
	next int64
	// end is where the partition ended at the last fetch.
	end int64
	// afterVoid is the offset after the last void write.
	afterVoid int64
	// unfolded has, for a player with a write that stands and may not be folded yet, the offset after it.
	unfolded map[string]int64
}

// extend takes in a batch that starts no later than next. folded is where the fold has come.
func (h *knownWrites) extend(batch *pipeline.Batch, folded int64) {
	h.end = batch.End
	if h.next = max(h.next, batch.Next); h.next <= folded {
		h.unfolded = nil
	} else if h.unfolded == nil {
		h.unfolded = map[string]int64{}
	}
	for i := range batch.Records {
		switch r := &batch.Records[i]; {
		case r.Condition == pipeline.Failed:
			h.afterVoid = max(h.afterVoid, r.Offset+1)
		case r.Condition == pipeline.Held && r.Offset >= folded:
			h.unfolded[string(r.Key)] = max(h.unfolded[string(r.Key)], r.Offset+1)
		}
	}
}

// caughtUpOffset returns an offset below which the state has all of a player's conditional writes. The caller holds mu.
func (p *partition) caughtUpOffset(player string) int64 {
	if p.knownWrites.unfolded[player] > p.next {
		return p.next
	}
	return p.knownWrites.next
}

// readAhead reads ahead of a fold that has fallen behind, to learn of the conditional writes there.
type readAhead struct {
	cancel  context.CancelFunc
	reading sync.WaitGroup
}

// start reads on from a batch that the fold has fetched. It does nothing if it is reading already.
func (c *readAhead) start(ctx context.Context, log *pipeline.Log, p *partition, fetched *pipeline.Batch) {
	if c.cancel != nil {
		return
	}
	ctx, c.cancel = context.WithCancel(ctx)
	from := p.extendKnownWrites(fetched)
	c.reading.Go(func() {
		// If a gap ends this early, boards wait for the fold instead.
		_ = log.Events.Follow(ctx, p.Number, from, func(batch *pipeline.Batch) error {
			p.extendKnownWrites(batch)
			return nil
		})
	})
}

// extendKnownWrites takes in those of a batch that has yet to be folded, and returns how far they then reach.
func (p *partition) extendKnownWrites(batch *pipeline.Batch) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.knownWrites.extend(batch, p.next)
	p.wake()
	return p.knownWrites.next
}

func (c *readAhead) stop() {
	if c.cancel != nil {
		c.cancel()
		c.reading.Wait()
		c.cancel = nil
	}
}
