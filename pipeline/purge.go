package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A data folder's ClickHouse goes by EmbeddedName, and its port also takes a POST to PurgePath.
const (
	EmbeddedName = "questlog-data-folder"
	PurgePath    = "/questlog/purge"
)

// PurgeBroker has the process that holds a data folder remove the records of all forgotten players from its broker's files.
// It removes those from before expired too, if every consumer has finished with them.
// Call it once every consumer has passed the erasure. It reports false for a broker that Questlog does not run.
func PurgeBroker(ctx context.Context, log *Log, store *Store, expired time.Time) (purged bool, err error) {
	if !store.schema.embedded.Load() {
		return false, nil
	}
	address := url.URL{Scheme: "http", Host: store.options.Addr[0], Path: PurgePath, RawQuery: url.Values{"prefix": {log.config.Prefix}, "expired": {expired.Format(time.RFC3339)}}.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), nil)
	if err != nil {
		return false, err
	}
	request.SetBasicAuth(store.options.Auth.Username, store.options.Auth.Password)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotFound {
			return response.StatusCode == http.StatusNoContent, nil
		}
		cause, _ := io.ReadAll(response.Body) // the status has said that it failed
		err = errors.New(strings.TrimSpace(string(cause)))
	}
	return false, fmt.Errorf("erase from the embedded broker's files: %w", err)
}
