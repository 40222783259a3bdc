package alerts

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.uber.org/zap"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/access"
	"github.com/questlog/questlog/pipeline"
)

// Receivers is the flags that say where alerts go.
type Receivers struct {
	URLs []string `name:"alert-url" placeholder:"URL" help:"Where to POST an alert when an experiment does harm, gets a verdict or fails a health check. Slack's webhooks take it."`
}

// Check refuses what is not a URL, without quoting it, since Slack's are secrets.
func (r Receivers) Check() error {
	for _, address := range r.URLs {
		if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			return errors.New("--alert-url must be a URL that starts with https:// or http://")
		}
	}
	return nil
}

const (
	// group elects the one service that sends.
	group pipeline.Group = "alerts"
	// toldKind is of the journal's entries that say what has been delivered. They are not logged as events.
	toldKind    events.Type = "questlog.alert"
	toldVersion             = 1
	sendTimeout             = 10 * time.Second
)

// Send delivers alerts until ctx ends, whenever this service is the one elected. site is the address for their links, or empty.
// An alert is recorded once it is delivered, so after a crash it may come again, with the same webhook-id.
func (s *Service) Send(ctx context.Context, to Receivers, site string) error {
	return s.Log.Jobs.Consume(ctx, group, func(ctx context.Context, claim *pipeline.Claim) error {
		if _, elected := claim.Offsets[0]; elected {
			if err := s.Log.EnsureSecret(ctx); err != nil {
				return err
			}
			var receivers sync.WaitGroup
			defer receivers.Wait()
			for _, address := range to.URLs {
				receivers.Go(func() { s.keepTold(ctx, address, site) })
			}
		}
		<-ctx.Done()
		return nil
	})
}

// keepTold sends one receiver all that it is owed, and goes on trying for as long as that fails.
func (s *Service) keepTold(ctx context.Context, address, site string) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Second, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: time.Minute}
	for pause := time.Duration(0); pipeline.Sleep(ctx, pause) == nil; {
		var failure error
		receiver := fmt.Sprintf("%.8x", sha256.Sum256([]byte(address)))
		told := s.toldTo(receiver)
		for _, status := range s.Statuses() {
			if alert, after := told[status.Experiment].next(status, site); alert != nil {
				after.Version, after.Receiver, after.Experiment = toldVersion, receiver, status.Experiment
				failure = errors.Join(failure, s.deliver(ctx, address, alert, after))
			}
		}
		if pause = lookEvery / 4; failure == nil || ctx.Err() != nil {
			pauses.Reset()
			continue
		}
		s.Logger.Warn("an alert was not delivered, and will be sent again", zap.Error(failure))
		s.undelivered.Add(1)
		_ = pipeline.Sleep(ctx, pauses.NextBackOff())
		s.undelivered.Add(-1)
	}
}

func (s *Service) toldTo(receiver string) map[string]told {
	latest := map[string]told{}
	for _, entry := range s.Log.Notices().JournalOf(toldKind) {
		var t told
		if json.Unmarshal(entry.Data, &t) == nil && t.Receiver == receiver {
			latest[t.Experiment] = t
		}
	}
	return latest
}

// client follows no redirect, which would turn the POST into a GET and seem to succeed.
var client = &http.Client{Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// deliver posts an alert, signed as Standard Webhooks says, and records that the receiver has it.
func (s *Service) deliver(ctx context.Context, address string, alert *Alert, after told) error {
	record, err := pipeline.NewJournalEntry(toldKind, time.Now(), after)
	if err != nil {
		return err
	}
	body, _ := json.Marshal(alert) // it is only text
	id := fmt.Sprintf("msg_%.12x", sha256.Sum256(record.Data))
	signer, err := webhooks.NewWebhook(access.AlertSecret(s.Log.Notices()))
	if err != nil {
		return err
	}
	signature, err := signer.Sign(id, record.At, body)
	if err != nil {
		return err
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body)) // the URL has been checked
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(webhooks.HeaderWebhookID, id)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(record.At.Unix(), 10))
	request.Header.Set(webhooks.HeaderWebhookSignature, signature)
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL.Host, errors.Unwrap(err)) // without the URL, which may be a secret
	}
	if _ = response.Body.Close(); response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %d", request.URL.Host, response.StatusCode)
	}
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	return s.Log.PostJournal(recording, record)
}
