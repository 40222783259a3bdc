package trainer

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Group is the consumer group of the jobs topic.
const Group pipeline.Group = "trainer"

// Service queues and runs training jobs, and logs players' styles as traits. Every learner has one, but the jobs
// topic has a single partition, and only the service that holds it does anything.
type Service struct {
	// Poll is the least time between two looks at whether a job is due.
	Poll time.Duration
	// Now is the clock that the schedule and idleness are judged by.
	Now func() time.Time
	// Trainer runs the jobs. It leaves one core for answering boards.
	Trainer Trainer

	log            *pipeline.Log
	config         *config.Live
	logger         *zap.Logger
	started        time.Time
	stories        storyCache
	lowCounts      map[string]lowCount // by story
	upgradeChecked map[string]bool     // the stories whose models have been checked against this release
}

// NewService returns a service whose exported fields may be changed before Run.
func NewService(log *pipeline.Log, store *warehouse.Store, live *config.Live, logger *zap.Logger) *Service {
	return &Service{
		Poll: time.Second, Now: time.Now, log: log, config: live, logger: logger.Named("trainer"), lowCounts: map[string]lowCount{}, upgradeChecked: map[string]bool{},
		Trainer: Trainer{
			Store: store, IsStaff: func(player string) bool { return live.Current().IsStaff(player) },
			Resources: lookahead.Resources{Workers: max(1, runtime.GOMAXPROCS(0)-1)},
		},
	}
}

// Run works until ctx ends. A job is committed only once its outcome is stored,
// so one that is cut short is run again, here or by the next holder.
func (s *Service) Run(ctx context.Context) error {
	s.started = s.Now()
	if err := s.Trainer.Store.Migrate(ctx); err != nil {
		return err
	}
	return s.log.Jobs.Consume(ctx, Group, func(ctx context.Context, claim *pipeline.Claim) error {
		next, held := claim.Offsets[0]
		if !held {
			<-ctx.Done()
			return nil
		}
		work, ctx := errgroup.WithContext(ctx)
		work.Go(func() error { return s.keepTraining(ctx, claim, next) })
		work.Go(func() error { return s.keepRating(ctx) })
		return work.Wait()
	})
}

// keepTraining queues jobs only while none is waiting, so what is due can be read from the finished ones.
func (s *Service) keepTraining(ctx context.Context, claim *pipeline.Claim, next int64) error {
	for {
		var queued bool
		var took time.Duration
		err := pipeline.Retry(ctx, s.logger, "Kafka and ClickHouse", func() (err error) {
			if err = s.drain(ctx, claim, &next); err == nil {
				began := time.Now()
				queued, err = s.queueDue(ctx)
				took = time.Since(began)
			}
			return err
		})
		if err == nil && !queued {
			err = pipeline.Sleep(ctx, s.pause(took))
		}
		if err != nil {
			return err
		}
	}
}

// pause is the wait after a look for work. However large the log, looking takes at most a twentieth of the time.
func (s *Service) pause(took time.Duration) time.Duration {
	return min(max(s.Poll, 20*took), 60*s.Poll)
}

// drain runs the jobs that are on the topic now.
func (s *Service) drain(ctx context.Context, claim *pipeline.Claim, next *int64) error {
	bounds, err := s.log.Jobs.PartitionBounds(ctx, 0)
	if err != nil {
		return err
	}
	if *next < bounds.Start || *next > bounds.End {
		s.logger.Warn("some jobs have left the topic; any that are still due will be queued again")
		*next = bounds.Start
	}
	if *next == bounds.End {
		return nil
	}
	err = s.log.Jobs.Follow(ctx, 0, *next, func(batch *pipeline.Batch) error {
		for _, record := range batch.Records {
			if err := s.runJob(ctx, record.Value); err != nil {
				return err
			}
		}
		*next = batch.Next
		if claim.Commit(0, *next); *next >= bounds.End || len(batch.Records) == 0 {
			return io.EOF
		}
		return nil
	})
	if errors.Is(err, io.EOF) && *next >= bounds.End {
		return nil
	}
	return err
}

// runJob returns an error only if the job should be tried again.
func (s *Service) runJob(ctx context.Context, data []byte) error {
	var job Job
	if err := json.Unmarshal(data, &job); err != nil || job.Format != jobFormat {
		s.logger.Error("passed over a record of the jobs topic that is no job of a known format", zap.Error(err))
		return nil
	}
	if done, err := finished(ctx, s.Trainer.Store, job); done || err != nil {
		return err
	}
	logger := s.logger.With(zap.String("story", job.Story), zap.String("job", job.ID))
	logger.Info("training", zap.String("trigger", string(job.Trigger)))
	outcome, err := s.train(ctx, job)
	if _, lasting := errors.AsType[*failure](err); (lasting || errors.Is(err, storylog.ErrNoStory)) && ctx.Err() == nil {
		logger.Error("the job failed", zap.Error(err))
		return saveOutcome(ctx, s.Trainer.Store, &Outcome{Job: job}, err)
	} else if err != nil {
		return err
	}
	for _, out := range outcome.Intake.LeftOut {
		logger.Warn("left out a trace", zap.String("trace", out.Trace), zap.String("reason", out.Reason))
	}
	logger.Info("trained", zap.Int("traces", outcome.Intake.Traces), zap.Int("models", len(outcome.Models)),
		zap.Int("groups_without_a_model", len(outcome.Untrained)), zap.Strings("warnings", outcome.Warnings), zap.Float64("seconds", outcome.Seconds))
	return nil
}

func (s *Service) train(ctx context.Context, job Job) (*Outcome, error) {
	story, err := storylog.Load(ctx, s.Trainer.Store, job.Story, job.Digest)
	if err != nil {
		return nil, err
	}
	outcome, err := s.Trainer.Run(ctx, story, job)
	if err != nil {
		return nil, err
	}
	if outcome.story != story {
		if err := storylog.Save(ctx, s.Trainer.Store, outcome.story); err != nil {
			return nil, err
		}
	}
	return outcome, saveOutcome(ctx, s.Trainer.Store, outcome, nil)
}
