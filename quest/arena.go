package quest

// Arena is memory for the boards and events of one History after another, so that to read one makes little garbage.
// It is not safe for concurrent use. A nil Arena takes its memory from the heap.
type Arena struct {
	boards block[Board]
	offers block[Offer]
	shown  block[Shown]
	events block[Event]
	lists  block[*Board]
}

// Reset takes back all the memory. Whatever was read into the arena must no longer be in use.
func (a *Arena) Reset() {
	a.boards.reset()
	a.offers.reset()
	a.shown.reset()
	a.events.reset()
	a.lists.reset()
}

// block hands out parts of a slice. Once that runs out it allocates, and the next reset makes the slice large enough.
type block[T any] struct {
	items []T
	taken int
}

func (b *block[T]) reset() {
	if b.taken > len(b.items) {
		b.items = make([]T, b.taken+b.taken/4)
	}
	b.taken = 0
}

// take returns an empty list with room for n items.
func (b *block[T]) take(n int) []T {
	if b.taken += n; b.items == nil || b.taken > len(b.items) {
		return make([]T, 0, n)
	}
	return b.items[b.taken-n : b.taken-n : b.taken]
}

// newBoard returns a copy of b, with room for so many offers.
func (a *Arena) newBoard(b Board, offers int) *Board {
	if a == nil {
		b.Offers = make([]Offer, 0, offers)
		return new(b)
	}
	b.Offers = a.offers.take(offers)
	return &append(a.boards.take(1), b)[0]
}

func (a *Arena) roomForShown(n int) []Shown {
	if a == nil {
		return make([]Shown, 0, n)
	}
	return a.shown.take(n)
}

func (a *Arena) roomForEvents(n int) []Event {
	if a == nil {
		return make([]Event, 0, n)
	}
	return a.events.take(n)
}

func (a *Arena) roomForBoards(n int) []*Board {
	if a == nil {
		return make([]*Board, 0, n)
	}
	return a.lists.take(n)
}
