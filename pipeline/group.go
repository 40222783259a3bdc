package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
)

// Group names a consumer group, without the Log's prefix.
type Group string

// The groups that read the events topic.
const (
	// IngestGroup stores events in ClickHouse, and moves those that were produced to the wrong partition.
	IngestGroup Group = "ingest"
	// FactsGroup reduces what ingest has stored to facts. It reads ClickHouse, and commits how far it has come.
	FactsGroup Group = "facts"
	// LearnerGroup folds events into players' state.
	LearnerGroup Group = "learner"
	// SnapshotGroup has no members. Its offsets say how far the learner's latest snapshots
	// reach in the events topic, and where they start in the snapshots topic.
	SnapshotGroup Group = "snapshots"
)

// commitEvery is the least time between two commits of one member.
const commitEvery = 100 * time.Millisecond

// Claim is the partitions that one member of a group holds, from one rebalance to the next.
type Claim struct {
	// Offsets gives, for each partition held, the offset to resume from: the one
	// committed, or the start of the log if none was.
	Offsets map[int]int64
	// Uncommitted lists the partitions that have no committed offset. Kafka forgets those of a group that is long away.
	Uncommitted []int

	topic      *Topic
	generation *kafka.Generation
	wake       chan struct{}

	mu     sync.Mutex
	marked map[int]int64
	owner  string
}

// Consume joins a group and calls work with each claim that it is given, until
// ctx ends. The context of work ends when the claim does, and work must then
// return. If it returns sooner, the member logs any error and claims again.
//
// Delivery is at least once: whatever was not committed goes to the next holder.
func (t *Topic) Consume(ctx context.Context, group Group, work func(context.Context, *Claim) error) error {
	return t.ConsumeSticky(ctx, group, nil, work)
}

// ConsumeSticky is Consume for a member who would rather have some partitions, which it is asked for at each rebalance.
func (t *Topic) ConsumeSticky(ctx context.Context, group Group, preferred func() []int, work func(context.Context, *Claim) error) error {
	config := t.log.config
	logger := t.log.logger.With(zap.String("group", string(group)))
	balancer := &balancer{preferred: preferred}
	member, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID:                t.log.groupID(group),
		Brokers:           config.Brokers,
		Dialer:            config.dialer(),
		Topics:            []string{t.Name},
		SessionTimeout:    config.SessionTimeout,
		HeartbeatInterval: config.SessionTimeout / 10,
		RebalanceTimeout:  3 * config.SessionTimeout,
		// Added to the wait for a join. If it were much shorter, two members could each give up
		// and join again before the other's rebalance had ended, for ever.
		Timeout:          3 * config.SessionTimeout,
		JoinGroupBackoff: config.SessionTimeout / 20,
		GroupBalancers:   []kafka.GroupBalancer{balancer},
	})
	if err != nil {
		return fmt.Errorf("join group %s: %w", group, err)
	}
	defer member.Close()
	for {
		var generation *kafka.Generation
		err := Retry(ctx, logger, "the consumer group", func() (err error) {
			generation, err = member.Next(ctx)
			t.note("joining group "+t.log.groupID(group), err)
			return err
		})
		if err != nil {
			return nil // Retry gives up only when ctx ends, which is how a consumer is stopped
		}
		if dealt := balancer.dealt.Swap(nil); dealt != nil {
			generation.Start(func(held context.Context) { t.awaitMorePartitions(held, *dealt) })
		}
		done := make(chan struct{})
		generation.Start(func(held context.Context) {
			defer close(done)
			claimCtx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(held, cancel)()
			if err := t.serve(claimCtx, generation, work); err != nil && claimCtx.Err() == nil {
				logger.Error("the consumer failed and will start again", zap.Error(err))
				_ = Sleep(claimCtx, time.Second)
			}
		})
		<-done
	}
}

// awaitMorePartitions returns, which starts a rebalance, once the topic has more than were dealt.
func (t *Topic) awaitMorePartitions(ctx context.Context, dealt int) {
	for Sleep(ctx, time.Second) == nil {
		if partitions, _ := t.Partitions(ctx); partitions > dealt { // after an error, look again
			return
		}
	}
}

func (t *Topic) serve(ctx context.Context, generation *kafka.Generation, work func(context.Context, *Claim) error) error {
	c := &Claim{Offsets: map[int]int64{}, topic: t, generation: generation, wake: make(chan struct{}, 1), marked: map[int]int64{}}
	for _, assigned := range generation.Assignments[t.Name] {
		c.Offsets[assigned.ID] = assigned.Offset
		if assigned.Offset >= 0 {
			continue
		}
		c.Uncommitted = append(c.Uncommitted, assigned.ID)
		err := Retry(ctx, t.log.logger, "Kafka", func() error {
			bounds, err := t.PartitionBounds(ctx, assigned.ID)
			c.Offsets[assigned.ID] = bounds.Start
			return err
		})
		if err != nil {
			return err
		}
	}

	committing, stop := context.WithCancel(context.WithoutCancel(ctx))
	var committer sync.WaitGroup
	committer.Go(func() { c.commitLoop(committing) })
	defer committer.Wait()
	defer stop()
	return work(ctx, c)
}

// Partitions lists the partitions held, in order.
func (c *Claim) Partitions() []int { return slices.Sorted(maps.Keys(c.Offsets)) }

// Advertise attaches an address to this claim's commits, where Positions finds it.
// The broker refuses the commits of a member that has been replaced, so a stale
// holder cannot advertise itself over the new one.
func (c *Claim) Advertise(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owner = address
}

// Commit records that a partition's work is done and stored up to, not
// including, next. It reaches the broker shortly, and at the latest when the claim ends.
func (c *Claim) Commit(partition int, next int64) {
	c.mu.Lock()
	c.marked[partition] = next
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Claim) commitLoop(ctx context.Context) {
	logger := c.topic.log.logger
	for ctx.Err() == nil {
		select {
		case <-c.wake:
			_ = Retry(ctx, logger, "Kafka to take a commit", func() error { return c.flush(ctx) })
			_ = Sleep(ctx, commitEvery)
		case <-ctx.Done():
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := c.flush(last); err != nil {
		logger.Debug("the last commit failed, so some records will be read again", zap.Error(err))
	}
}

func (c *Claim) flush(ctx context.Context) error {
	c.mu.Lock()
	var commits []kafka.OffsetCommit
	for partition, next := range c.marked {
		commits = append(commits, kafka.OffsetCommit{Partition: partition, Offset: next, Metadata: c.owner})
	}
	c.mu.Unlock()
	if len(commits) == 0 {
		return nil
	}
	err := c.topic.commit(ctx, c.generation, commits)
	c.topic.note("committing for group "+c.generation.GroupID, err)
	if errors.Is(err, kafka.RebalanceInProgress) || errors.Is(err, kafka.IllegalGeneration) || errors.Is(err, kafka.UnknownMemberId) {
		return Permanent(err) // the claim is ending
	}
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, commit := range commits {
		if c.marked[commit.Partition] == commit.Offset {
			delete(c.marked, commit.Partition)
		}
	}
	return nil
}

func (t *Topic) commit(ctx context.Context, as *kafka.Generation, commits []kafka.OffsetCommit) error {
	answer, err := t.log.client.OffsetCommit(ctx, &kafka.OffsetCommitRequest{
		GroupID: as.GroupID, GenerationID: int(as.ID), MemberID: as.MemberID, Topics: map[string][]kafka.OffsetCommit{t.Name: commits},
	})
	if err != nil {
		return err
	}
	for _, p := range answer.Topics[t.Name] {
		if p.Error != nil {
			return p.Error
		}
	}
	return nil
}

// Mark sets the offset of a group that has no members.
func (t *Topic) Mark(ctx context.Context, group Group, partition int, next int64) error {
	return t.commit(ctx, &kafka.Generation{GroupID: t.log.groupID(group), ID: -1}, []kafka.OffsetCommit{{Partition: partition, Offset: next}})
}

// Position is how far a group has come in one partition.
type Position struct {
	// Offset is the next to be read, or -1 if the group has committed nothing.
	Offset int64
	// Owner is what the committing member gave to Advertise.
	Owner string
}

// Positions returns what a group has committed for each partition.
func (t *Topic) Positions(ctx context.Context, group Group) ([]Position, error) {
	partitions, err := t.Partitions(ctx)
	if err != nil {
		return nil, err
	}
	asked, positions := make([]int, partitions), make([]Position, partitions)
	for p := range asked {
		asked[p], positions[p].Offset = p, -1
	}
	answer, err := t.log.client.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: t.log.groupID(group), Topics: map[string][]int{t.Name: asked}})
	if err == nil && !errors.Is(answer.Error, kafka.GroupIdNotFound) {
		err = answer.Error
	}
	if err != nil {
		return nil, fmt.Errorf("fetch the offsets of group %s: %w", group, err)
	}
	for _, p := range answer.Topics[t.Name] {
		if p.Error != nil && !errors.Is(p.Error, kafka.GroupIdNotFound) {
			return nil, fmt.Errorf("fetch the offsets of group %s: %w", group, p.Error)
		}
		if p.Error == nil && p.Partition < partitions {
			positions[p.Partition] = Position{Offset: p.CommittedOffset, Owner: p.Metadata}
		}
	}
	return positions, nil
}

// HasMembers reports whether anyone is consuming in a group now.
func (l *Log) HasMembers(ctx context.Context, group Group) (bool, error) {
	answer, err := l.client.DescribeGroups(ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{l.groupID(group)}})
	if err != nil {
		return false, fmt.Errorf("describe group %s: %w", group, err)
	}
	return len(answer.Groups) > 0 && len(answer.Groups[0].Members) > 0, nil
}
