package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
)

// refusedByKafka reports whether Kafka has answered no, and will do so until its ACLs or settings are changed.
func refusedByKafka(err error) bool {
	code, _ := errors.AsType[kafka.Error](err)
	switch code {
	case kafka.TopicAuthorizationFailed, kafka.GroupAuthorizationFailed, kafka.ClusterAuthorizationFailed, kafka.SASLAuthenticationFailed,
		kafka.MessageSizeTooLarge, kafka.RecordListTooLarge, kafka.InvalidRecord, kafka.InvalidTimestamp, kafka.PolicyViolation,
		kafka.InvalidSessionTimeout, kafka.InvalidGroupId, kafka.InconsistentGroupProtocol, kafka.GroupMaxSizeReached:
		return true
	}
	return false
}

func tooLarge(err error) bool {
	return errors.Is(err, kafka.MessageSizeTooLarge) || errors.Is(err, kafka.RecordListTooLarge)
}

// remedy says what to change after a refusal.
func remedy(err error) string {
	switch {
	case tooLarge(err):
		return "raise the topic's max.message.bytes to 1048576"
	case errors.Is(err, kafka.InvalidSessionTimeout):
		return "keep --session-timeout within the broker's group.min.session.timeout.ms and group.max.session.timeout.ms"
	case errors.Is(err, kafka.InvalidTimestamp):
		return "set this machine's clock"
	}
	return "check the ACLs and settings against docs/operations.md"
}

// refusals is what Kafka is refusing to do with the events topic, by the action refused.
type refusals struct {
	// some spares the lock while there is none.
	some    atomic.Bool
	mu      sync.Mutex
	current map[string]error
	// probeSize is that of the largest record in the last write that was refused.
	probeSize atomic.Int64
	probing   sync.Mutex
}

const writing = "writing"

// note records how an action on a topic went. An error that is no refusal says nothing either way.
func (t *Topic) note(action string, err error) {
	r := &t.log.refusals
	if t != t.log.Events || err == nil && !r.some.Load() || err != nil && !refusedByKafka(err) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		delete(r.current, action)
	} else {
		if r.current[action] == nil {
			t.log.logger.Error("Kafka refuses "+action+": "+remedy(err), zap.String("topic", t.Name), zap.Error(err))
		}
		r.current[action] = err
	}
	r.some.Store(len(r.current) > 0)
}

func (r *refusals) snapshot() map[string]error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.current)
}

// Refusal returns an error while Kafka refuses to let this process write, read or consume events.
// A process that is not ready is sent nothing to write, so after a refused write this tries one of its own.
func (l *Log) Refusal(ctx context.Context) error {
	if l.refusals.snapshot()[writing] != nil && l.refusals.probing.TryLock() {
		probe := l.marker()
		probe.Value = make([]byte, max(l.refusals.probeSize.Load()-int64(probe.size()), 0))
		_, _ = rand.Read(probe.Value)          // so that compression does not let it through
		_, _ = l.Events.Produce(ctx, 0, probe) // the producer notes how it went
		l.refusals.probing.Unlock()
	}
	current := l.refusals.snapshot()
	if len(current) == 0 {
		return nil
	}
	action := slices.Min(slices.Collect(maps.Keys(current)))
	code, _ := errors.AsType[kafka.Error](current[action])
	return fmt.Errorf("%s is refused by Kafka (%s): %s", action, code.Title(), remedy(code))
}
