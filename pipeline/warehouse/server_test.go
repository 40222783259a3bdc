package warehouse

import (
	"fmt"
	"strings"
	"testing"
)

func TestServersThatWouldLoseEventsOrFailLaterAreRefused(t *testing.T) {
	for _, c := range []struct {
		server
		hosts int
		want  string
	}{
		{server{"25.2.1.3085", "Atomic"}, 1, "<nil>"},
		{server{"25.10.1", "Replicated"}, 3, "<nil>"},
		{server{"26.1.2", "Shared"}, 2, "<nil>"},
		{server{"25.1.8", "Atomic"}, 1, "needs 25.2"},
		{server{"24.12.1", "Shared"}, 1, "needs 25.2"},
		{server{"26.7.3", "Atomic"}, 2, "name one host"},
	} {
		if got := fmt.Sprint(c.check(c.hosts)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: %s", c, got)
		}
	}
}
