package warehouse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/questlog/questlog/pipeline"
)

// A data folder's ClickHouse goes by EmbeddedName, and its port also takes a POST to these paths.
const (
	EmbeddedName = "questlog-data-folder"
	PurgePath    = "/questlog/purge"
	KeyedPath    = "/questlog/keyed"
)

// PurgeBroker has the process that holds a data folder remove the records of all forgotten players from its broker's files.
// It removes those from before expired too, if every consumer has finished with them.
// Call it once every consumer has passed the erasure. It reports false for a broker that Questlog does not run.
func PurgeBroker(ctx context.Context, log *pipeline.Log, store *Store, expired time.Time) (purged bool, err error) {
	if store.schema.embedded.Load() && !expired.IsZero() {
		if err := log.PostExpired(ctx); err != nil {
			return false, err
		}
	}
	purged, err = store.askHolder(ctx, PurgePath, url.Values{"prefix": {log.Prefix()}, "expired": {expired.Format(time.RFC3339)}})
	if err != nil {
		return false, fmt.Errorf("erase from the embedded broker's files: %w", err)
	}
	return purged, nil
}

// SetKeyed tells the process that holds a data folder whether there are named keys.
// If so, its broker serves only those who log in from then on. On a cluster it does nothing.
func SetKeyed(ctx context.Context, store *Store, keyed bool) error {
	if _, err := store.askHolder(ctx, KeyedPath, url.Values{"keyed": {strconv.FormatBool(keyed)}}); err != nil {
		return fmt.Errorf("tell the embedded broker of the keys: %w", err)
	}
	return nil
}

// askHolder reports false if the store is not a data folder's, or its holder has nothing of what is asked about.
func (s *Store) askHolder(ctx context.Context, path string, query url.Values) (done bool, err error) {
	if !s.schema.embedded.Load() {
		return false, nil
	}
	address := url.URL{Scheme: "http", Host: s.options.Addr[0], Path: path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), nil)
	if err != nil {
		return false, err
	}
	request.SetBasicAuth(s.options.Auth.Username, s.options.Auth.Password)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotFound {
		return response.StatusCode == http.StatusNoContent, nil
	}
	cause, _ := io.ReadAll(response.Body) // the status has said that it failed
	return false, errors.New(strings.TrimSpace(string(cause)))
}
