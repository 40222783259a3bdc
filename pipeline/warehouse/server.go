package warehouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/questlog/questlog/pipeline"
)

// oldestServer is the first version of ClickHouse that has every function that the queries use.
var oldestServer = []int{25, 2}

// server is what a ClickHouse says of itself and of our database.
type server struct {
	version string
	// engine is the database's.
	engine string
}

// replicated reports whether every host has every row. Shared is ClickHouse Cloud's engine.
func (s server) replicated() bool { return s.engine == "Replicated" || s.engine == "Shared" }

// check refuses a server that would lose events or fail later. hosts is how many the DSN names.
func (s server) check(hosts int) error {
	var major, minor int
	if _, err := fmt.Sscanf(s.version, "%d.%d", &major, &minor); err == nil && slices.Compare([]int{major, minor}, oldestServer) < 0 {
		return fmt.Errorf("the server is version %s, and Questlog needs %d.%d or later", s.version, oldestServer[0], oldestServer[1])
	}
	if hosts > 1 && !s.replicated() {
		return fmt.Errorf("the DSN names %d hosts but the database's engine is %s, so each would get only some of the events: "+
			"name one host, or create the database with ENGINE = Replicated", hosts, s.engine)
	}
	return nil
}

// meetServer checks the server, and notes whether its tables are replicated.
func (s *Store) meetServer(ctx context.Context) (met server, err error) {
	var name string
	err = s.QueryRow(ctx, "SELECT version(), engine, displayName() FROM system.databases WHERE name = currentDatabase()").Scan(&met.version, &met.engine, &name)
	if err != nil {
		return met, err
	}
	if err := met.check(len(s.options.Addr)); err != nil {
		return met, pipeline.Permanent(err)
	}
	s.schema.replicated.Store(met.replicated())
	s.schema.embedded.Store(name == EmbeddedName)
	return met, nil
}
