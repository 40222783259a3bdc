// Package privacy exports and erases all that is held about a person, and nothing of anyone else's.
// Where it cannot tell whose something is, it stops, and says what an admin must settle.
package privacy

import (
	"sync"

	"go.uber.org/zap"

	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Service exports and erases people. It is safe for concurrent use.
type Service struct {
	log    *pipeline.Log
	store  *warehouse.Store
	logger *zap.Logger

	mu sync.Mutex
	// waiting gathers the requests that come while an erasure is under way.
	waiting *round
	wake    chan struct{}
}

// New returns a service, which must be Run if it is to serve DELETE.
func New(log *pipeline.Log, store *warehouse.Store, logger *zap.Logger) *Service {
	return &Service{log: log, store: store, logger: logger, wake: make(chan struct{}, 1)}
}
