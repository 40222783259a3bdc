package sdk

import (
	"crypto/rand"
	"strings"
	"testing"
)

// longFrame holds the game's thread past the timeout, right after a call that has a login to send first. The
// timeout is far more than a busy machine needs for the answer.
func longFrame(t *testing.T, g *game) {
	g.open(args{"timeoutMs": 2000})
	g.do("context", phone)
	g.flush()
	g.do("login", args{"account": rand.Text()})
	if steps := g.do("param", args{"experiment": "tutorial", "name": "steps", "stallMs": 2100}).Int(); steps < 0 {
		t.Errorf("the parameter is its default: %q", g.errors)
	}
}

// lastMoments gives the game no frame after it is paused, or has quit.
func lastMoments(t *testing.T, g *game) {
	g.open(nil)
	g.flush()
	g.do("track", args{"type": "before_pause"})
	g.do("pause", nil)
	expect(t, "what is stored at a pause", strings.Contains(g.stored(), "before_pause"), true)
	waitFor(t, "what is sent at a pause", func() bool { return len(g.proxy.events("session_end")) == 1 })
	g.do("unpause", nil)

	g.do("track", args{"type": "before_quit"})
	g.do("quit", nil)
	expect(t, "what is stored on quitting", strings.Contains(g.stored(), "before_quit"), true)
	waitFor(t, "what is sent on quitting", func() bool { return len(g.proxy.events("session_end")) == 2 })
	g.expectSent("session_start 1", "before_pause 1", "session_end 1", "session_start 2", "before_quit 2", "session_end 2")
	g.kill()
}

func insecureHTTP(t *testing.T, g *game) {
	g.open(args{"allowHttp": false})
	expect(t, "the parameter", g.steps(), -1)
	g.expectError(`"Allow downloads over HTTP"`)
}
