package learner

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// shareEvery is how often the model takes in the partitions of other learners.
const shareEvery = time.Second

func (s *Service) keepSharing(ctx context.Context) {
	for pipeline.Sleep(ctx, shareEvery) == nil {
		s.fetchTallies(ctx)
	}
}

// refreshModel takes in every partition, after a short wait for any that is being loaded.
func (s *Service) refreshModel(ctx context.Context) {
	loading, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	for partition := range s.serving {
		for s.holds(partition) && s.current(partition) == nil {
			if pipeline.Sleep(loading, 10*time.Millisecond) != nil {
				break
			}
		}
	}
	s.fetchTallies(ctx)
	learning, cancel := context.WithTimeout(ctx, 2*maxWait)
	defer cancel()
	s.population.CatchUp(learning)
}

// fetchTallies brings the model up to date with the partitions of other learners, as far as they answer in time.
func (s *Service) fetchTallies(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	var (
		fetches sync.WaitGroup
		mu      sync.Mutex
		shared  = map[int][]byte{}
	)
	for partition := range s.serving {
		if s.holds(partition) {
			continue
		}
		fetches.Go(func() {
			data, err := s.peers.get(ctx, partition, "/peer/census/"+strconv.Itoa(partition)+"?unless="+s.population.Version(partition))
			if err != nil {
				s.logger.Debug("another learner's census was not read", zap.Int("partition", partition), zap.Error(err))
			} else if len(data) > 0 {
				mu.Lock()
				defer mu.Unlock()
				shared[partition] = data
			}
		})
	}
	fetches.Wait()
	s.population.Receive(shared)
}

// PeerCensus gives another learner the tally of a partition, or nothing if it has that version.
func (s *Service) PeerCensus(w http.ResponseWriter, r *http.Request) error {
	if err := s.peers.admit(r); err != nil {
		return err
	}
	partition, err := strconv.Atoi(r.PathValue("partition"))
	if err != nil || partition < 0 || partition >= len(s.serving) {
		return httpapi.Errorf(http.StatusNotFound, "there is no such partition")
	}
	if s.serving[partition].Load() == nil {
		return busy("this learner does not serve that partition")
	}
	_, _ = w.Write(s.population.Share(partition, r.URL.Query().Get("unless"))) // the peer has gone
	return nil
}
