package pipeline

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/segmentio/kafka-go"
	"pgregory.net/rapid"
)

func dealTo(partitions int, preferred ...[]int) (hands [][]int) {
	var members []kafka.GroupMember
	for i, p := range preferred {
		data, _ := json.Marshal(p)
		members = append(members, kafka.GroupMember{ID: fmt.Sprint(i), Topics: []string{"t"}, UserData: data})
	}
	all := make([]kafka.Partition, partitions)
	for i := range all {
		all[i] = kafka.Partition{Topic: "t", ID: i}
	}
	dealt := new(balancer).AssignGroups(members, all)
	for _, m := range members {
		hands = append(hands, slices.Sorted(slices.Values(dealt[m.ID]["t"])))
	}
	return hands
}

func TestAMemberWhoComesBackGetsThePartitionsOnItsDisk(t *testing.T) {
	if got := fmt.Sprint(dealTo(6, []int{0, 1, 2}, []int{3, 4, 5}, []int{0, 5})); got != "[[1 2] [3 4] [0 5]]" {
		t.Errorf("got %s", got)
	}
}

func TestPartitionsAreDealtEvenlyAndStayWhereTheyAre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 30).Draw(t, "partitions")
		hands := dealTo(n, rapid.SliceOfN(rapid.SliceOf(rapid.IntRange(0, 35)), 1, 8).Draw(t, "preferred")...)
		all := slices.Concat(hands...)
		if slices.Sort(all); len(all) != n || len(slices.Compact(all)) != n {
			t.Fatalf("dealt %v", hands)
		}
		for _, hand := range hands {
			if extra := len(hand) - n/len(hands); extra < 0 || extra > 1 {
				t.Fatalf("dealt %v", hands)
			}
		}
		if again := dealTo(n, hands...); fmt.Sprint(again) != fmt.Sprint(hands) {
			t.Fatalf("%v became %v", hands, again)
		}
	})
}
