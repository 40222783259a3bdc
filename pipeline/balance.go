package pipeline

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync/atomic"

	"github.com/segmentio/kafka-go"
)

// balancer deals a topic's partitions evenly, and as far as it can to the members who have them on disk.
// It goes by the name of the range protocol, so that a group can have members that state no preference.
type balancer struct {
	kafka.RangeGroupBalancer
	// preferred is nil for a member that keeps nothing.
	preferred func() []int
	// dealt tells a group's leader how many partitions it dealt out. kafka-go's
	// own watcher counts them a moment later, and never notices any added in between.
	dealt atomic.Pointer[int]
}

func (b *balancer) UserData() ([]byte, error) {
	if b.preferred == nil {
		return nil, nil
	}
	return json.Marshal(b.preferred())
}

func (b *balancer) AssignGroups(members []kafka.GroupMember, partitions []kafka.Partition) kafka.GroupMemberAssignments {
	b.dealt.Store(new(len(partitions)))
	type hand struct {
		member         string
		preferred, got []int
	}
	hands := make([]*hand, len(members))
	for i, m := range members {
		hands[i] = &hand{member: m.ID}
		_ = json.Unmarshal(m.UserData, &hands[i].preferred) // none is no preference
	}
	// Members who prefer the fewest partitions choose first, so a learner that has restarted gets its own back.
	slices.SortFunc(hands, func(a, b *hand) int {
		return cmp.Or(cmp.Compare(len(a.preferred), len(b.preferred)), cmp.Compare(a.member, b.member))
	})
	var free []int
	for _, p := range partitions {
		free = append(free, p.ID)
	}
	slices.Sort(free)
	deal := func(limit int, wanted func(*hand, int) bool) {
		for _, h := range hands {
			free = slices.DeleteFunc(free, func(partition int) bool {
				taken := len(h.got) < limit && wanted(h, partition)
				if taken {
					h.got = append(h.got, partition)
				}
				return taken
			})
		}
	}
	preferred, anyone := func(h *hand, p int) bool { return slices.Contains(h.preferred, p) }, func(*hand, int) bool { return true }
	share := len(partitions) / len(members)
	deal(share, preferred)
	// Those that do not divide evenly stay where they are too.
	for spare := len(partitions) % len(members); spare > 0; spare-- {
		for _, h := range hands {
			if i := slices.IndexFunc(free, func(p int) bool { return preferred(h, p) }); i >= 0 && len(h.got) == share {
				h.got, free = append(h.got, free[i]), slices.Delete(free, i, i+1)
				break
			}
		}
	}
	deal(share, anyone)
	deal(share+1, anyone)

	assignments := kafka.GroupMemberAssignments{}
	for _, h := range hands {
		assignments[h.member] = map[string][]int{members[0].Topics[0]: h.got}
	}
	return assignments
}
