package app

import (
	"context"
	"fmt"
	"time"

	"github.com/questlog/questlog/internal/access"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// keysPatience is how long a service that has no keys of its own waits for the log's, before it refuses to listen beyond loopback.
const keysPatience = 8 * time.Second

// openLog connects to Kafka, and refuses to go on if anyone at all could then call the process.
func (p *Process) openLog(ctx context.Context, kafka pipeline.KafkaConfig) (err error) {
	unguarded := p.Server != nil && p.Server.http == nil
	if unguarded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, keysPatience)
		defer cancel()
	}
	if p.Log, err = pipeline.OpenLog(ctx, kafka, p.Logger); err == nil {
		p.Keys = access.NewKeys(p.Log)
	}
	if unguarded && (err != nil || !p.Keys.InUse()) {
		refusal := fmt.Errorf("%s is beyond loopback, where anyone could call: set QUESTLOG_GAME_KEY and QUESTLOG_ADMIN_KEY, make keys with `questlog keys add`, or listen on 127.0.0.1", p.Server.flags.Listen)
		if err != nil {
			return fmt.Errorf("%w (no named keys could be read: %w)", refusal, err)
		}
		return refusal
	}
	if unguarded {
		return p.Server.open()
	}
	return err
}

func (p *Process) makeRouter() {
	var flags HTTP
	if p.Server != nil {
		flags = p.Server.flags
	}
	directory, signIn := httpapi.Directory{HasKeys: p.Keys.InUse, Holder: p.Keys.Holder}, access.NewSignIn(flags.OIDC, p.Log)
	if flags.Issuer != "" {
		directory.Person = signIn.Person
	}
	if p.Router = httpapi.NewRouter(flags.Access, directory, p.Metrics, p.Logger); flags.Issuer != "" {
		p.Router.Handle("GET /sign-in", signIn.Begin)
		p.Router.Handle("GET /signed-in", signIn.Finish)
		p.Router.Handle("POST /sign-out", signIn.End)
		p.Router.Handle("GET /signed-out", signIn.Ended)
	}
}

// Editing serves the config and its history, and takes edits.
func Editing(p *Process) error {
	p.Router.Handle("GET /v1/config", p.Revisions.ServeConfig)
	p.Router.Handle("GET /v1/config/history", p.Revisions.ServeHistory)
	p.Router.Handle("PUT /v1/config/{collection}/{id}", p.Revisions.ServePut)
	p.Router.Handle("DELETE /v1/config/{collection}/{id}", p.Revisions.ServeDelete)
	p.Router.Handle("POST /v1/config/rollback", p.Revisions.ServeRollback)
	return nil
}
