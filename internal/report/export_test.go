package report

import "context"

// Refresher returns what Run calls at each turn.
func (s *Service) Refresher() func(context.Context) error { return s.newRefresher().refresh }
